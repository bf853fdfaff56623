"""What workers and users do, as lines of shell. A step may fail, as it would for them; the next one runs anyway."""

import re
from typing import NamedTuple

from .repository import FILTERED
from .secrets import TRACKED

HELPERS = """
export GIT_EDITOR=true GIT_PAGER=cat
folder_for() { case $1 in */*) mkdir -p "${1%/*}" ;; esac; }
put() { folder_for "$1"; echo "$2" >>"$1"; }
overwrite() { folder_for "$1"; echo "$2" >"$1"; }
edit() { text=$(awk -v mark="$3" -v new="$4" "$2" "$1") && printf '%s\\n' "$text" >"$1"; }
top() { edit "$1" 'NR == 1 { print new } 1' '' "$2"; }
beside() { edit "$1" '1; index($0, mark) { print new }' "$2" "$3"; }
on_line() { edit "$1" 'index($0, mark) { sub(/\\r$/, ""); $0 = $0 " # " new } 1' "$2" "$3"; }
move() { folder_for "$2"; git mv "$1" "$2" || mv "$1" "$2"; }
copy() { folder_for "$2"; cp -R "$1" "$2"; }
commit() { overwrite "$1" "$2" && git add "$1" && git commit -qm Work; }
# All worktrees share the stash, so pop only what was just pushed.
stash() { was=$(git rev-parse -q --verify refs/stash); git stash -q "$@" && [ "$(git rev-parse stash)" != "$was" ]; }
"""

# <a|b> is a random choice. {new} and {next} are tokens that occur nowhere else; see Blanks for the rest.
WORKER = {
    "write a new file": "put plain/{me}.txt {new}",
    "write a tracked file": "put src/{me}.txt {new}",
    "write a shared file": "top src/shared.txt {new}",
    "write a filtered file": "put assets/{me}.{extension} {new}",
    "write an ignored file": "put {ignored} {new}",
    "write a cache": "put <node_modules/left/index.js|src/__pycache__/app.pyc> {new}",
    "write a secret's file": "put {secret_file} {new}",
    "write far from a secret": "top {tracked_secret_file} {new}",
    "write beside a secret": "beside {secret_file} {secret} {new}",
    "write on a secret's line": "on_line {secret_file} {secret} {new}",
    "move a file": "move <README.md|src/shared.txt|config/routes.txt> {elsewhere} && put {elsewhere} {new}",
    "move a secret": "move {secret_file} {elsewhere}< && put {elsewhere} {new}|>",
    "move a folder": "move {folder} moved-{me}{number}",
    "copy a secret": "copy {secret_file} {elsewhere}< && put {elsewhere} {new}|>",
    "copy a folder": "copy {folder} copied-{me}{number}",
    "stage, then edit": "put {draft} {new} && git add {draft} && <overwrite {draft} {next}|rm {draft}>",
    "commit -a": "put src/{me}.txt {new} && git commit -qam Work",
    "add -A": "put plain/{me}.txt {new} && git add -A && git commit -qm Work",
    "add -f": "put {ignored} {new} && git add -f {ignored}< && git commit -qm Work|>",
    "add -f a secret": "git add -f {secret_file}< && git commit -qm Work|>",
    "commit, then remove a secret": "git add -f {secret_file} && git commit -qm Oops"
    " && git rm -q<| --cached> {secret_file} && git commit -qm Undo",
    "amend": "commit {draft} {new} && overwrite {draft} {next} && git commit -qa --amend -m Again",
    "stash": "put src/{me}.txt {new} && stash<| -u>",
    "stash and pop": "put src/{me}.txt {new} && stash<| -u| -a> && put {draft} {next} && git stash pop -q",
    "rebase": "commit {draft} {new} && put src/{me}.txt {next} && git rebase -q --autostash main",
    "rebase into a conflict": "top src/shared.txt {new} && git commit -qm Work src/shared.txt"
    " && put src/{me}.txt {next} && ! git rebase -q --autostash upstream"
    "<|| && git rebase --abort| && git add -u && git rebase --continue>",
    "merge main": "commit {draft} {new} && git merge -q<| --autostash> main",
    "reset --soft": "commit {draft} {new} && git reset -q --soft HEAD~<1|1|2>",
    "reset --mixed": "commit {draft} {new} && git reset -q HEAD~<1|1|2>",
    "reset --hard": "commit {draft} {new} && git reset -q --hard HEAD<|~1|~1|~2>",
    "detach": "git switch -q --detach && commit {draft} {new}<|| && git switch -q ->",
    "switch to a new branch": "git switch -qc side-{me}{number} && commit {draft} {new}<|| && git switch -q ->",
    "switch to an orphan": "git <checkout|checkout|switch> -q --orphan side-{me}{number} && <put|commit> {draft} {new}",
    "keep a private ref": "commit {draft} {new} && git update-ref refs/<worktree|bisect>/bad HEAD"
    " && git reset -q --keep HEAD~1",
    "drop ignore rules": "<overwrite .gitignore '*.bak'|rm -f .gitignore */.gitignore|put .gitignore '!*'>",
    "add ignore rules": "put drafts/{me}.txt {new} && put .gitignore <drafts/|'*.key'|generated/>",
    "rm --cached": "git rm -q --cached <src/shared.txt|settings.ini|config/app.conf>",
    "edit the submodule": "[ -e {sub}/.git ] && put {sub}/<inner|new>.txt {new}",
    "commit in the submodule": "[ -e {sub}/.git ] && (cd {sub} && commit inner.txt {new})<| && git commit -qam Bump>",
    "nest a repository": "git init -q tool-{me} && (cd tool-{me} && <put|commit> tool.txt {new})",
}
ENDINGS = {"finish": "exit 0", "fail": "exit 3", "stop halfway": "hold never"}

USER = {
    "user commits": "top src/shared.txt user-{number} && git commit -qm Mine src/shared.txt",
    "user commits all": "put README.md user-{number} && git <add -u|add -A> && git commit -qm Mine",
    "user resets": "git reset -q<| --hard>",
    "user drops a commit": '[ "$(git log -1 --format=%s)" = Mine ] && git reset -q --<soft|mixed|hard> HEAD~1',
    "user stashes": "stash<| -u>",
    "user stashes and pops": "stash<| -u| -a> && git stash pop -q",
    "user cleans": "git clean -qfdx",
    "user expires reflogs": "git reflog expire --expire=now --all",
    "user collects garbage": "git gc -q --prune=now",
    "user prunes LFS": "git {lfs} prune",
    "user removes a worktree": 'rm -rf "${{worktree_{me}:?}}"',
}
NEED_NO_CHECKOUT = ("user expires reflogs", "user collects garbage", "user removes a worktree")

_IGNORED = {
    None: ["run.log", "build/out.txt", "src/lib/util.js", "secrets/notes.txt", ".env.test"],
    "anchored ignores": ["results/table.csv"],
    "nested ignores": ["src/scratch.tmp"],
    "negated ignores": ["keep.log"],
    "info/exclude": ["notes.local"],
    "global ignores": ["src/edit.swp"],
}


class Step(NamedTuple):
    kind: str
    script: str
    tokens: tuple[str, ...] = ()


def fill(rng, kind, blanks):
    template = re.sub("<(.*?)>", lambda choice: rng.choice(choice[1].split("|")), (WORKER | USER)[kind])
    script = template.format_map(blanks)
    return Step(kind, script, tuple(token for token in (blanks["new"], blanks["next"]) if token in script))


class Blanks(dict):
    """Fills one step's template. A KeyError means that this repository has no place for the step."""

    def __init__(self, rng, features, secrets, me, number):
        secret = rng.choice(secrets)
        extensions = [extension for feature, extension in FILTERED.items() if feature in features]
        extension = rng.choice(["txt", *extensions, *extensions])
        ignored = [path for rules, paths in _IGNORED.items() if not rules or rules in features for path in paths]
        folders = ["config", "src", *(secret.path.split("/")[0] for secret in secrets if "/" in secret.path)]
        super().__init__(
            me=me,
            number=number,
            new=f"edit-{me}{number}.",
            next=f"edit-{me}{number}-again.",
            secret=secret.value,
            secret_file=secret.path,
            ignored=rng.choice(ignored),
            folder=rng.choice(folders),
            draft=f"drafts/{me}.{extension}",
            elsewhere=f"{rng.choice(['docs', 'docs', 'src', 'build'])}/{me}{number}.{extension}",
        )
        optional = {
            "extension": extensions,
            "tracked_secret_file": [secret.path for secret in secrets if secret.path in TRACKED],
            "sub": ["sub"] * ("submodule" in features),
            "lfs": ["lfs"] * ("lfs" in features),
        }
        self.update({name: rng.choice(values) for name, values in optional.items() if values})
