"""Run git. This is the only module that uses GitPython."""

import os
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO, NamedTuple

from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.system import programs

ABSENT, SUBMODULE = "000000", "160000"  # modes of a tree's entries

_QUIET = ("-c", "core.fsmonitor=false", "-c", "gc.auto=0", "-c", "maintenance.auto=false")
_PATIENT = ("-c", "reftable.lockTimeout=10000")  # reftable has one lock for all refs, and our threads queue for it
_BOOKKEEPING = ("--no-optional-locks", "--literal-pathspecs", "-c", "core.hooksPath=/dev/null")
_OUR_IDENTITY = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "orchestrate-worktrees"), ("EMAIL", "orchestrate-worktrees@localhost"))
}


class Change(NamedTuple):
    """One path's difference between two trees. Each side is "<mode> <object id>"."""

    path: str
    kind: str  # A, D, M or T
    old: str
    new: str


class Edit(NamedTuple):
    """One line of `git status`. The path of a folder ends in a slash."""

    code: str  # the index's letter, then the file's
    path: str


class Merge(NamedTuple):
    tree: str  # with conflict markers where there are conflicts
    conflicts: list[str]
    stages: list[str]  # the index entries of the conflicts, as `update-index --index-info` reads them


@dataclass(frozen=True)
class Git:
    folder: Path
    env: Mapping[str, str] = field(default_factory=dict)
    hooks: bool = False
    terminal: bool = False  # it may ask for a passphrase

    def attempt(self, *arguments: str, stdin: str | BinaryIO = "") -> tuple[int, str, str]:
        from git.cmd import Git as GitPython

        # Always -C: given a missing folder, GitPython would run in the current one.
        command = ["git", "-C", str(self.folder), *_QUIET, *_PATIENT, *(() if self.hooks else _BOOKKEEPING), *arguments]
        programs.announce(command)
        # GitPython forces the C locale, which hooks and filters would inherit.
        locale = {name: os.environ.get(name, "") for name in ("LC_ALL", "LANGUAGE")}
        # It also passes on all of our environment, and has no way to leave a variable out.
        unset = [name for name in programs.REDIRECTS if name in os.environ and name not in self.env]
        unset += [name for name in locale if self.hooks and name not in os.environ]
        if unset:
            command = ["env", *(f"-u{name}" for name in unset), *command]
        execute: Any = GitPython("/").execute
        source, text = (subprocess.PIPE, os.fsencode(stdin)) if isinstance(stdin, str) else (stdin, None)
        # In a session of its own, Ctrl-C cannot cut a command short.
        env = {**locale, **self.env}
        running = execute(command, istream=source, as_process=True, env=env, start_new_session=not self.terminal)
        output, error = running.proc.communicate(text)
        return running.proc.returncode, os.fsdecode(output), os.fsdecode(error).strip()

    def __call__(self, *arguments: str, stdin: str | BinaryIO = "") -> str:
        code, output, error = self.attempt(*arguments, stdin=stdin)
        if code:
            raise self._failure(arguments, error or f"exit code {code}")
        return output.removesuffix("\n")

    def _failure(self, arguments: Iterable[str], error: str) -> OrchestrateError:
        verb = next(word for word in arguments if not word.startswith("-") and "=" not in word)
        return OrchestrateError(f"git {verb} failed in {self.folder}: {error}")

    def answer(self, *arguments: str) -> str | None:
        """Ask a question to which exit code 1 means no."""
        code, output, error = self.attempt(*arguments)
        if code not in (0, 1):
            raise self._failure(arguments, error)
        return None if code else output.removesuffix("\n")

    def entries(self, *arguments: str, stdin: str = "") -> list[str]:
        """Run a command that was given -z."""
        return self(*arguments, stdin=stdin).split("\0")[:-1]

    def at(self, folder: Path) -> "Git":
        return replace(self, folder=folder)

    def with_env(self, **variables: str) -> "Git":
        return replace(self, env={**self.env, **variables})

    def with_hooks(self) -> "Git":
        return replace(self, hooks=True)

    def with_terminal(self) -> "Git":
        return replace(self, terminal=True)

    def with_objects(self, own: Path, *shared: Path) -> "Git":
        """Write new objects to `own`, where they are not part of the repository."""
        return self.with_env(
            GIT_OBJECT_DIRECTORY=str(own),
            GIT_ALTERNATE_OBJECT_DIRECTORIES=":".join(c_quoted(str(path)) for path in shared),
        )

    @contextmanager
    def index_of(self, tree: str) -> Iterator["Git"]:
        """A private index that holds `tree`."""
        with TemporaryDirectory(prefix="orchestrate-") as folder:
            git = self.with_env(GIT_INDEX_FILE=f"{folder}/index")
            git("-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false", "read-tree", tree)
            yield git

    def resolve(self, revision: str) -> str | None:
        return self.answer("rev-parse", "--quiet", "--verify", "--end-of-options", revision)

    def tip(self, branch: str) -> str | None:
        return self.resolve(f"refs/heads/{branch}")

    def commit_of(self, revision: str) -> str | None:
        return self.resolve(f"{revision}^{{commit}}")

    def tree_of(self, commit: str) -> str:
        return self("rev-parse", f"{commit}^{{tree}}")

    def current_branch(self) -> str | None:
        ref = self.answer("symbolic-ref", "--quiet", "HEAD")
        return ref and ref.removeprefix("refs/heads/")

    def branches(self) -> dict[str, str]:
        lines = self("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads").split("\n")
        return dict(line.split(" ") for line in lines if line)

    def is_bare(self) -> bool:
        return self("rev-parse", "--is-bare-repository") == "true"

    def status(self, *options: str) -> list[Edit]:
        entries = self.entries("status", "--porcelain", "-z", "--no-renames", *options)
        return [Edit(entry[:2], entry[3:]) for entry in entries]

    def log(self, form: str, *arguments: str) -> list[str]:
        """One entry for each commit, whatever the user's settings add to `git log`."""
        plain = ("--no-show-signature", "--no-notes", "--no-color", "--no-follow", "--ignore-missing")
        return self.entries("log", "-z", f"--format={form}", *plain, *arguments, "--")

    def is_ancestor(self, older: str, newer: str) -> bool:
        return older == newer or self.answer("merge-base", "--is-ancestor", older, newer) is not None

    def changes(self, old: str, new: str) -> list[Change]:
        return [] if old == new else _raw_changes(self.entries("diff-tree", "-r", "-z", "--no-renames", old, new))

    def changes_in(self, commits: Iterable[str]) -> list[Change]:
        """What these commits change, against each of their parents."""
        how = ("--stdin", "-r", "-m", "-z", "--root", "--no-renames", "--no-commit-id")
        return _raw_changes(self.entries("diff-tree", *how, stdin="".join(f"{commit}\n" for commit in commits)))

    def changed_paths(self, old: str, new: str) -> list[str]:
        return [change.path for change in self.changes(old, new)]

    def files(self, tree: str) -> dict[str, str]:
        """Each path in a tree, with its "<mode> <object id>"."""
        rows = self.entries("ls-tree", "-r", "-z", "--full-tree", tree)
        return {path: f"{entry[:6]} {entry.rpartition(' ')[2]}" for entry, path in (row.split("\t", 1) for row in rows)}

    def content(self, path: str, entry: str) -> str:
        """What a checkout would write at `path` for this "<mode> <object id>"; if a filter fails, what is stored."""
        mode, blob = entry.split()
        if mode in (ABSENT, SUBMODULE):
            return ""
        code, text, _ = self.attempt("cat-file", "--filters", f"--path={path}", blob)
        return self.attempt("cat-file", "blob", blob)[1] if code else text

    def store(self, path: str, content: str) -> str:
        """Return the object id that `git add` would give this content at `path`."""
        return self("-c", "core.safecrlf=false", "hash-object", "-w", "--stdin", f"--path={path}", stdin=content)

    def tree_with(self, tree: str, entries: Mapping[str, str]) -> str:
        """Return `tree` with these paths set to "<mode> <object id>"; mode 0 removes a path."""
        if not entries:
            return tree
        with self.index_of(tree) as git:
            git.set_entries(entries)
            return git("write-tree", "--missing-ok")

    def set_entries(self, entries: Mapping[str, str]) -> None:
        lines = "".join(f"{entry}\t{path}\0" for path, entry in entries.items())
        self("-c", "core.splitIndex=false", "update-index", "-z", "--replace", "--index-info", stdin=lines)

    def commit(self, tree: str, parents: Iterable[str], message: str) -> str:
        """Commit as the user where git knows who that is."""
        arguments = ["commit-tree", tree, *(word for parent in dict.fromkeys(parents) for word in ("-p", parent))]
        code, output, _ = self.attempt("-c", "user.useConfigOnly=true", *arguments, stdin=message + "\n")
        return self.with_env(**_OUR_IDENTITY)(*arguments, stdin=message + "\n") if code else output.strip()

    def merge(self, ours: str, theirs: str) -> Merge:
        arguments = ("merge-tree", "--write-tree", "--no-messages", "-z", ours, theirs)
        code, output, error = self.attempt(*arguments)
        if code not in (0, 1) or not output:
            raise self._failure(arguments, error)
        tree, *stages = filter(None, output.split("\0"))
        paths = list(dict.fromkeys(stage.partition("\t")[2] for stage in stages))
        # A split folder rename is a conflict that belongs to no one file.
        return Merge(tree, paths or (["(a renamed folder)"] if code else []), stages)


def git_in(git_folder: Path) -> Git:
    """A git that needs no checkout."""
    return Git(git_folder, {"GIT_DIR": str(git_folder), "GIT_WORK_TREE": str(git_folder)})


def _raw_changes(fields: list[str]) -> list[Change]:
    changes = []
    for summary, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old_id, new_id, kind = summary.lstrip("\n:").split(" ")
        changes.append(Change(path, kind, f"{old_mode} {old_id}", f"{new_mode} {new_id}"))
    return changes


def user_file(name: str) -> str:
    """A file in the user's own git config folder."""
    return f"{os.environ.get('XDG_CONFIG_HOME') or os.path.expanduser('~/.config')}/git/{name}"


def c_quoted(value: str) -> str:
    """Quote a value for a git config file or a list of object folders."""
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
