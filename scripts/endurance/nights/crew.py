"""A night's workers, and what is known of them apart from the product's own account."""

import shlex
import time
from collections import Counter
from dataclasses import dataclass, field

import rig
from support import alive, worker

from .model import TwoHalves, ask_for

DEPENDENTS = {"a": "x", "b": "y"}  # one letter each, by which the pane fault knows a worker
OUTSIDER = "o"  # the agent of another session
_VERIFY = "files=$(ls {name}-*.txt); hold verify-{name}; note verified-{name} $files"


@dataclass
class Agent:
    name: str
    mode: str
    features: list[str] = field(default_factory=list)  # all that it has been asked for
    asked_at: float = field(default_factory=time.time)  # when its turn began, by the crew's clock

    @property
    def next_feature(self):
        return f"{self.name}-{len(self.features)}"

    @property
    def dependent(self):
        return DEPENDENTS[self.name]


class Crew:
    def __init__(self, world, modes, timeout=None):
        self.world, self.box, self.timeout = world, world.box, timeout
        self.agents = {name: Agent(name, mode) for name, mode in zip(DEPENDENTS, modes, strict=False)}
        self.injected = Counter()
        self.harmed = set()  # the workers that a kill may have hit since they last completed
        self.limits = 0
        self.excused = 0  # seconds of sleep and of limits
        self.model = TwoHalves(self._worktree, self.cli)
        self._install_claude()

    def _install_claude(self):
        rig.install(self.box, self.model, "claude")
        # Claude Code heeds a subscription's limits only with a subscription's login.
        self.box.env["CLAUDE_CODE_OAUTH_TOKEN"] = self.box.env.pop("ANTHROPIC_API_KEY")
        real = shlex.quote(str(rig.INSTALLED / "claude"))
        self.box.tool("claude", f'case $PWD in */repo-*) note starts "${{PWD##*-}}" $$; esac\nexec {real} "$@"')

    def _worktree(self, name):
        return self.box.worktree(name, "other" if name == OUTSIDER else "job")

    def write_plan(self):
        """It allows no retries, so whatever uses one up shows as a failure."""
        workers, timeout = [], {"timeout": self.timeout} if self.timeout else {}
        for name, agent in self.agents.items():
            keys = {"task": ask_for(f"{name}-0"), "mode": agent.mode, "verify": _VERIFY.format(name=name)}
            workers.append(rig.agent("claude", name, **keys, **timeout))
            workers.append(worker(agent.dependent, f"ls {name}-*.txt > {agent.dependent}.list", dependsOn=[name]))
        self.box.plan(*workers, retries=0, notify='note told "$ORCHESTRATE_EVENT"')

    def inject(self, kind, detail=""):
        self.injected[kind] += 1
        self.tell(f"{kind.upper()} {detail}")

    def tell(self, line):
        self.world.story.append(f"{time.strftime('%X')} {line}")

    def clock(self):
        """The time that may count against a worker."""
        return time.time() - self.excused

    def starts(self):
        """Each start of the CLI, as its worker's name and its process id."""
        return [(name, int(pid)) for name, pid in map(str.split, self.box.notes("starts"))]

    def cli(self, name):
        return dict(self.starts()).get(name)

    def is_halfway(self, agent):
        return (pid := self.model.halfway.get(agent.name)) is not None and alive(pid)

    def hold_verify(self, agent):
        for suffix in ("open", "held"):
            (self.box.signals / f"verify-{agent.name}.{suffix}").unlink(missing_ok=True)

    def is_verifying(self, agent):
        return any(alive(int(pid)) for pid in self.box.notes(f"verify-{agent.name}.held"))

    def verified(self, agent):
        """The files that each run of verify passed."""
        return [sorted(line.split()) for line in self.box.notes(f"verified-{agent.name}")]

    def has_saved(self, agent):
        """Whether the CLI has the turn so far on disk. No one can resume what it has not."""
        written = f"{agent.features[-1]}-first.txt"
        lines = (line for path in self.box.home.glob(".claude/projects/*/*.jsonl") for line in _lines(path))
        return any('"tool_result"' in line and written in line for line in lines)

    def files_in(self, commit, agent):
        names = self.box.git("ls-tree", "--name-only", commit).split()
        return sorted(name for name in names if name.startswith(f"{agent.name}-"))

    def built_on(self, commit, agent):
        """The agent's files as its dependent saw them, by that commit."""
        return sorted(self.box.git("show", f"{commit}:{agent.dependent}.list", code=None).split())


def _lines(path):
    return path.read_text(errors="replace").splitlines()
