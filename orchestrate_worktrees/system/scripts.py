"""The few lines of shell that run in our panes."""

import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from orchestrate_worktrees.core.model import Worker
from orchestrate_worktrees.core.paths import as_pattern
from orchestrate_worktrees.core.quoting import single_quoted
from orchestrate_worktrees.system import files
from orchestrate_worktrees.system.environment import CARRIED, OPEN_FILES, UMASK
from orchestrate_worktrees.system.store import Store
from orchestrate_worktrees.system.tmux import TROUBLE
from orchestrate_worktrees.system.worktrees import git_folder

BANNER = "[orchestrate]"
END_OF_OUTPUT = f"{BANNER} exit code"

# A pane is a terminal, so programs would page their output and wait for a key that nobody presses.
_NO_PAGERS = " ".join(f"{name}=cat" for name in ("PAGER", "GIT_PAGER", "GH_PAGER", "MANPAGER", "AWS_PAGER"))
_RESTORE = "".join(f'[ -z "${{{alias}+set}}" ] || export {name}="${alias}"\n' for name, alias in CARRIED.items())
_RESTORE += f'[ -z "${UMASK}" ] || umask "${UMASK}"\n'
_RESTORE += f'[ -z "${OPEN_FILES}" ] || ulimit -S -n "${OPEN_FILES}" 2>/dev/null || ulimit -S -n "$(ulimit -H -n)"\n'


def shell() -> list[str]:
    bash = shutil.which("bash")
    return [bash, "--noprofile", "--norc"] if bash else ["/bin/sh"]


def _own_shell() -> list[str]:
    # dash would drop variables with odd names; without --posix, bash would read $BASH_ENV.
    bash = shutil.which("bash")
    return [bash, "--posix"] if bash else ["/bin/sh"]


def internal(store: Store, job: str, *arguments: str) -> list[str]:
    """The command line of one of our background jobs."""
    where = [str(store.repository.root), str(store.repository.common), store.name]
    entry = ["standby", str(store.driver_lock)] if job == "supervise" else ["internal"]
    # -E and -P keep the worktree's modules out of it.
    return [
        sys.executable,
        "-E",
        "-P",
        "-m",
        f"orchestrate_worktrees.cli.{entry[0]}",
        *entry[1:],
        job,
        *where,
        *arguments,
    ]


def capping_logger(store: Store, worker: Worker, limit: int) -> str:
    """For a pane that no supervisor watches. It costs a shell that stays, which is why the others do without."""
    log, cap = shlex.quote(worker.log_file), shlex.join(internal(store, "cap", worker.slug))
    # dd passes on each read at once. It returns after 8 MB at most, and at the end says that it copied nothing.
    return (
        f'while said=$(LC_ALL=C dd bs=65536 count=128 2>&1 >>{log}) && [ "${{said#0+0 }}" = "$said" ]; '
        f"do [ $(wc -c <{log}) -le {limit} ] || {cap} </dev/null; done"
    )


def write_supervisor(store: Store) -> list[str]:
    path = store.repository.lock(f"{store.name}.sh")
    script = f"""\
{_RESTORE}cd /
revive() {{ kill $!; {shlex.join(internal(store, "revive"))}; exit; }}
trap 'revive >/dev/null 2>&1' HUP
trap '' INT QUIT TSTP
# tmux built with utempter can miss this script's death, and so not restart it. This outlives it, and tells tmux again.
# It waits for the terminal to hang up, which a Ctrl-D would look like.
(trap : HUP; {{ stty eof undef; while read -r _; do :; done; }} </dev/tty; sleep 1; kill -s CHLD $PPID) 2>/dev/null &
_witness=$!
_crashes=0
while :; do
    _began=$(date +%s)
    {shlex.join(internal(store, "supervise"))} &
    echo $! >{shlex.quote(str(store.supervisor_pid))}
    wait $! && {{ kill $_witness 2>/dev/null; exit 0; }}
    _code=$?
    [ $_code -lt 128 ] && [ $(($(date +%s) - _began)) -lt 10 ] && _crashes=$((_crashes + 1)) || _crashes=0
    [ $_crashes -lt 3 ] ||
        tmux set-option -p -t "$TMUX_PANE" {TROUBLE} "it exits with code $_code; see the tmux window 'supervisor'"
    sleep 1
done
"""
    files.write(path, script)
    return [*_own_shell(), str(path)]


def write_pane(
    store: Store, worker: Worker, launch: int, stages: Mapping[str, str], env: Mapping[str, str]
) -> list[str]:
    """Write the script that runs a worker's stages in turn and records their exit. Returns its command line."""
    slug, worktree = worker.slug, worker.worktree
    folder = store.launch_folder(slug, launch)
    steps: list[str] = []
    for stage, command in stages.items():
        files.write(f"{folder}/{stage}.sh", command + "\n")
        if steps or stage == "verify":
            steps.append(shlex.join(internal(store, "enter", slug, str(launch), stage)))
        if len(stages) > 1 or stage == "verify":
            steps.append(f"echo '{BANNER} {stage}'")
        steps.append(f"_run {stage}")
    exports = "".join(f"    export {name}={single_quoted(value)}\n" for name, value in env.items())
    # No variables of our own, which could overwrite the caller's.
    script = f"""\
cd {shlex.quote(folder)} || exit
echo $$ >pid
# Whoever creates this file first decides: we run, or the launch was called off.
set -C
true 2>/dev/null >begun || exit
set +C
{_RESTORE}_stage() (
    cd {shlex.quote(worktree)} || exit
    case $1 in {"setup|verify" if worker.mode == "interactive" else "*"}) export {_NO_PAGERS} ;; esac
    [ "$1" != verify ] || exec </dev/null
{exports}    export GIT_CONFIG_PARAMETERS={shlex.quote(_git_settings(store, slug, worktree))}
    exec {shlex.join(shell())} {shlex.quote(folder)}/"$1.sh"
)
# A command that was suspended has not ended. Like tmux, we let it go on.
_outlast() {{
    [ "$1" -gt 128 ] && kill -0 %% 2>/dev/null || return "$1"
    fg >/dev/null
    _outlast $?
}}
_run() {{ _stage "$1"; _outlast $?; }}
# bash 3.2 never hears of that. There, a process in the command's own group answers Ctrl-Z, until its pipe closes.
_resume() {{ trap '' TSTP; sleep 0.2; trap _resume TSTP; kill -s CONT 0; }}
_watch() {{ trap '' INT QUIT TERM; trap _resume TSTP; while read -r _ || [ $? -gt 128 ]; do :; done; }}
case $BASH_VERSION in 3.*) _run() {{
    {{ {{ trap : INT QUIT TERM; _stage "$1" >&3 3>&-; exit; }} | _watch; }} 3>&1
    return "${{PIPESTATUS[0]}}"
}} ;; esac
# The command gets a process group of its own, so Ctrl-C and `kill 0` end it and not this script.
set -m
trap : INT QUIT
{" && ".join(steps)}
set -- $?
set +m
echo $1 >exit
printf '\\n%s %s\\n' '{END_OF_OUTPUT}' $1
read -r _pid 2>/dev/null <{shlex.quote(str(store.supervisor_pid))}
kill -s URG "$_pid" 2>/dev/null || {shlex.join(internal(store, "revive"))}
# Up to 3.7, tmux keeps the log's pipe open for a dead pane, and closes it only for a live one. Closing drops what is
# on its way, so the line above must have arrived.
for _ in {" ".join(["."] * 40)}; do
    case $(tail -c 16000 {shlex.quote(worker.log_file)}) in *'{END_OF_OUTPUT} '$1*)
        tmux if-shell -F -t "$TMUX_PANE" "#{{==:#{{pane_pid}},$$}}" "pipe-pane -t $TMUX_PANE"
        break
    esac
    sleep 0.05
done </dev/null >/dev/null 2>&1
exit $1
"""
    files.write(f"{folder}/pane.sh", script)
    return [*_own_shell(), f"{folder}/pane.sh"]


def committer_name(store: Store, slug: str) -> str:
    """A worker's git goes by this name in the main checkout, so the reflog tells its doings there from the user's."""
    return f"worker {slug} of {store.name}"


def _git_settings(store: Store, slug: str, worktree: str) -> str:
    """What `git -c` would pass on: include one file of settings in its own worktree, and another in the user's."""
    own, elsewhere = (store.worker_folder(slug) / name for name in ("gitconfig", "gitconfig-elsewhere"))
    files.write(elsewhere, f"[committer]\nname = {committer_name(store, slug)}\n")
    includes = {
        git_folder(Path(worktree)): own,
        git_folder(store.repository.root) or store.repository.common: elsewhere,
    }
    return " ".join(
        f"{single_quoted(f'includeIf.gitdir:{as_pattern(str(folder))}.path')}={single_quoted(str(file))}"
        for folder, file in includes.items()
    )
