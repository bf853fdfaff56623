"""Keep a worktree's untracked context out of the worker's own `git add`, for as long as it is unchanged."""

import shlex
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from orchestrate_worktrees.core.paths import as_pattern
from orchestrate_worktrees.system import files
from orchestrate_worktrees.system.git import Git, c_quoted, user_file

# Git asks the fsmonitor hook before it reads its excludes, so the hook can unlist what has changed.
# It then fails, which tells git to look at every file as usual.
_HOOK = """\
#!/bin/sh
cd {worktree} || exit 1
here={folder}
export GIT_INDEX_FILE="$here/context.index" GIT_ALTERNATE_OBJECT_DIRECTORIES={objects} LC_ALL=C
exec 2>/dev/null
git -c core.fsmonitor=false -c core.splitIndex=false -c core.hooksPath=/dev/null update-index -q --refresh
{{
    cat "$here/excludes.all"
    git -c core.fsmonitor=false ls-files -z --modified | tr '\\r\\n\\0' '??\\n' | sed 's/[][*\\\\ ]/\\\\&/g; s|^|!/|'
}} >"$here/excludes.$$" && mv -f "$here/excludes.$$" "$here/excludes"
exit 1
"""


def excludes_with(git: Git, paths: Iterable[str]) -> str:
    """The text of an excludes file for these paths. It takes the place of the user's own, so it starts with that."""
    users = git.answer("config", "--path", "core.excludesFile") or user_file("ignore")
    patterns = "".join(f"/{as_pattern(path)}\n" for path in paths)
    return f"{files.read(git.folder / users, head=10_000_000)}\n{patterns}"


def hide(git: Git, folder: Path, unchanged: Mapping[str, str], always: Collection[str]) -> None:
    """Write the git settings that the worker's pane includes. `unchanged` maps paths to their index entries."""
    if not unchanged and not always:
        (folder / "gitconfig").unlink(missing_ok=True)
        return
    excludes = excludes_with(git, (*unchanged, *always))
    for name in ("excludes.all", "excludes"):
        files.write(folder / name, excludes)
    settings = {"excludesFile": str(folder / "excludes")}
    if unchanged:
        index = folder / "context.index"
        index.unlink(missing_ok=True)
        git.with_env(GIT_INDEX_FILE=str(index)).set_entries(unchanged)
        values = {
            "worktree": str(git.folder),
            "folder": str(folder),
            "objects": c_quoted(git.env["GIT_OBJECT_DIRECTORY"]),
        }
        files.write(folder / "unhide", _HOOK.format_map({key: shlex.quote(value) for key, value in values.items()}))
        settings |= {"fsmonitor": f"sh {shlex.quote(str(folder / 'unhide'))}", "fsmonitorHookVersion": "2"}
    files.write(
        folder / "gitconfig", "[core]\n" + "".join(f"{key} = {c_quoted(value)}\n" for key, value in settings.items())
    )
