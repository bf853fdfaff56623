"""A plan with every name and path resolved. This is what a session stores."""

from dataclasses import dataclass, field
from functools import cached_property

from orchestrate_worktrees.core.agents import Mode, Permissions


@dataclass(frozen=True)
class Worker:
    name: str
    slug: str
    task: str
    branch: str
    worktree: str
    folder: str
    trace_id: str = field(default="", compare=False)
    command: str | None = None
    harness: str | None = None  # set when `command` is not
    model: str | None = None
    mode: Mode = "headless"
    permissions: Permissions = "edit"
    allow_commands: list[str] = field(default_factory=list)
    harness_args: list[str] = field(default_factory=list)
    role: str | None = None
    role_prompt: str | None = None
    reviews: bool = False  # its role must give a verdict
    tools: list[str] | None = None
    seed_paths: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    setup: str | None = None
    verify: str | None = None
    commit_message: str | None = None
    timeout: float | None = None
    retries: int = 0
    depends_on: list[str] = field(default_factory=list)
    owns: list[str] = field(default_factory=list)
    requires_approval: bool = False
    planned: bool = True  # False for a worker that we added to the session
    resolves: list[str] = field(default_factory=list)  # the target and the result whose conflict it starts with

    @property
    def read_only(self) -> bool:
        return self.permissions == "read-only"

    @property
    def is_headless_agent(self) -> bool:
        return bool(self.harness) and self.mode == "headless"

    @property
    def diff_file(self) -> str:
        return f"{self.folder}/changes.diff"

    @property
    def task_file(self) -> str:
        return f"{self.folder}/task.md"

    @property
    def handoff_file(self) -> str:
        return f"{self.folder}/handoff.md"

    @property
    def status_file(self) -> str:
        return f"{self.folder}/status.md"

    @property
    def log_file(self) -> str:
        return f"{self.folder}/output.log"

    @property
    def events_file(self) -> str:
        return f"{self.folder}/harness.jsonl"


@dataclass(frozen=True)
class Run:
    name: str
    repo_root: str
    worktree_root: str
    coordination_dir: str
    base: str
    target: str | None  # the branch that the session started from
    trace_id: str
    created_at: float
    workers: list[Worker] = field(default_factory=list)
    based_on_target: bool = False  # whether that branch held the base commit
    kept_in: str = ""  # the folder of its records, to tell a copy of the repository from the original
    parent_id: str | None = None  # the tool call that launched it, or else `caller_id`
    caller_id: str | None = None  # the worker from inside which it was launched
    depth: int = 0  # how many sessions it is nested in
    notify: str | None = None
    workflow: str | None = None
    rounds: int = 0
    review_base: str | None = None  # where "the change so far" begins, if before `base`
    plan_file: str | None = None
    description: str | None = None
    max_parallel: int | None = None
    budget_usd: float | None = None
    seeds: dict[str, list[str]] = field(default_factory=dict)  # each entry of seedPaths, and what it matched
    # The plan's top-level settings. Merges are checked as this worker.
    defaults: Worker = field(default_factory=lambda: Worker("", "", "", "", "", ""))

    @property
    def is_delegation(self) -> bool:
        return self.workflow == "delegate"

    @cached_property
    def by_slug(self) -> dict[str, Worker]:
        return {worker.slug: worker for worker in self.workers}

    @cached_property
    def in_order(self) -> list[Worker]:
        """The workers in plan order, except that each follows its dependencies."""
        placed: dict[str, Worker] = {}
        stack = self.workers[::-1]
        while stack:
            if missing := [slug for slug in stack[-1].depends_on if slug not in placed]:
                stack += [self.by_slug[slug] for slug in reversed(missing)]
            else:
                worker = stack.pop()
                placed.setdefault(worker.slug, worker)
        return list(placed.values())

    @cached_property
    def ancestors(self) -> dict[str, set[str]]:
        """For each worker, all that it depends on, directly or not."""
        found: dict[str, set[str]] = {}
        for worker in self.in_order:
            found[worker.slug] = set(worker.depends_on).union(*(found[slug] for slug in worker.depends_on))
        return found

    def dependents(self, slug: str) -> list[Worker]:
        return [worker for worker in self.in_order if slug in self.ancestors[worker.slug]]
