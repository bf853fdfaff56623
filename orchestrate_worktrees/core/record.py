"""What a session remembers about one worker."""

from dataclasses import dataclass, field, replace
from typing import Literal

from orchestrate_worktrees.core.agents import FailureKind
from orchestrate_worktrees.core.model import Worker

State = Literal[
    "not started", "queued", "running", "waiting", "completed", "failed", "skipped", "stopped", "interrupted"
]
Stage = Literal["prepare", "setup", "work", "verify", "commit"]
Cause = Literal["launch", "resume", "retry", "follow-up", "unclear verdict"]


@dataclass(frozen=True)
class Outcome:
    state: State
    reason: str
    exit_code: int | None = None
    kind: FailureKind = "other"
    terminated: bool = False  # by TERM or HUP, as when the machine shuts down
    resets_at: float | None = None  # of the limit that ended it


@dataclass(frozen=True)
class Landing:
    result: str
    commit: str  # what the target became; the landing counts only while a branch holds this
    squashed: bool
    began_on: str | None = None  # the target before its commits
    rewritten: dict[str, list[str]] = field(default_factory=dict)  # by hooks: each file's entry before and after
    is_partial: bool = False  # a hook or a resolution took back its change to some file


@dataclass(frozen=True)
class Record:
    # The worktree.
    claimed: bool = False  # the branch and folder are ours; set before either is created
    ready: bool = False  # the tree is complete, so it may hold work
    furnished: bool = False  # and it has had its submodules, hook and seeds
    saved_tip: str | None = None  # set once `clean` has saved it
    dropped: bool = False  # cleaned away, so it runs again only when that is asked by name
    set_up: bool = False
    seeded: list[str] = field(default_factory=list)
    seeded_at: float | None = None
    start: str | None = None  # the commit that its own work starts from
    head: str | None = None  # the commit that the tree was checked out at
    inputs: list[str] = field(default_factory=list)  # the predecessors' results that `start` holds
    # When the worktree looked like the tree `seen`, the work in it was the tree `means`.
    seen: str | None = None
    means: str | None = None
    context: list[list[str]] = field(default_factory=list)  # each such pair so far, to spot context in commits
    unmarked_at: float | None = None  # when what setup or verify left could not be recorded, as on a full disk
    unverified: str | None = None  # the `seen` that verify was last given
    unseeded: list[str] = field(default_factory=list)  # seeds that it changed, reverted or removed
    conflicts: list[str] = field(default_factory=list)  # the files that it was given to resolve
    port: int | None = None

    # Its turn.
    phase: Literal["pending", "started", "ended"] = "pending"
    approved: bool = False
    not_before: float = 0
    cause: Cause = "launch"
    note: str = ""  # for the next brief
    failures: int = 0
    throttles: int = 0  # limits met since it last got anywhere; they do not count against `retries`

    # The latest start of its pane.
    launch: int = 0
    lingering: int | None = None  # an earlier launch that declared its end and is still alive
    other_launch: int = 0  # the highest besides `launch`, which goes back to a lingering one that takes another turn
    turn: int = 0  # the interactive turn that the rest of this record is about
    attempt: int = 0
    definition: Worker | None = None
    stage: Stage = "prepare"
    work_done: bool = False
    verify_reruns: int = 0  # because it changed tracked files
    declared: State | None = None  # what status.md has declared since `declared_at`, however often it was rewritten
    declared_at: float = 0
    started_at: float | None = None
    finished_at: float | None = None
    outcome: Outcome | None = None  # before the phase is "ended", the end that we are bringing about
    checkout_state: dict[str, str] = field(default_factory=dict)  # the main checkout's edits at the start

    # What came of it.
    result: str | None = None
    turn_result: str | None = None  # the result as its turn left it; `merge` adds what a person has edited since
    taken_in: list[str] | None = None  # the newest of the target's commits that the result builds on
    regenerated: list[str] = field(default_factory=list)  # the files of the result that verify changed
    verdict: str | None = None  # or UNCLEAR
    rounds: int = 0  # how often a review has sent it back
    revision: str = ""  # the reviews that it is about to be sent back with
    policy_events: list[str] = field(default_factory=list)
    landings: list[Landing] = field(default_factory=list)

    @property
    def completed(self) -> bool:
        return self.phase == "ended" and self.outcome is not None and self.outcome.state == "completed"

    @property
    def awaits_answer(self) -> bool:
        """Its turn has ended, and only a person can say how it goes on."""
        return self.phase == "ended" and self.outcome is not None and self.outcome.state == "waiting"

    def requeued(self, cause: Cause, note: str = "") -> "Record":
        return replace(
            self,
            phase="pending",
            cause=cause,
            note=note,
            outcome=None,
            verdict=None,
            revision="",
            not_before=0,
            dropped=False,
            verify_reruns=0,
            finished_at=None,
            work_done=self.work_done and cause == "resume",
        )

    def ended(self, outcome: Outcome, now: float) -> "Record":
        return replace(self, phase="ended", outcome=outcome, finished_at=now)
