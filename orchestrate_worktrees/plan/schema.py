"""The keys of a plan and their types."""

import os
import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema
from pydantic.alias_generators import to_camel

from orchestrate_worktrees.core.agents import Mode, Permissions
from orchestrate_worktrees.core.durations import parse_duration
from orchestrate_worktrees.plan.reading import MAX_WORKERS


def _storable(text: str) -> str:
    if re.search("[\0\ud800-\udfff]", text):
        raise ValueError("holds a NUL or a broken Unicode escape")
    return text


def _variable_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError("is not a variable name: use letters, digits and _")
    return name


def _expand_home(path: str) -> str:
    if (expanded := os.path.expanduser(path)).startswith("~"):
        raise ValueError("starts with a ~ that names no home folder")
    return expanded


def _seconds(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a duration")
    return parse_duration(value) if isinstance(value, str) else value


def _as_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool | int | float) else value


Text = Annotated[str, AfterValidator(_storable)]
Folder = Annotated[Text, AfterValidator(_expand_home)]
Label = Annotated[Text, BeforeValidator(_as_text)]
Texts = Annotated[list[Text], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
Duration = Annotated[
    float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_seconds), WithJsonSchema({"type": ["number", "string"]})
]


class Settings(BaseModel):
    """Keys that stand at the top, as defaults, or on a worker."""

    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", defer_build=True)

    launcher_command: Text | None = Field(None, description="The shell command that does the work.")
    harness: Literal["claude", "codex", "gemini", "opencode"] | None = Field(
        None, description="The agent CLI that does the work (default: the first that is installed)."
    )
    model: Text | None = Field(None, pattern=r"^([^-]|$)", description="The model, as the harness names it.")
    mode: Mode | None = Field(
        None, description="headless (the default), or interactive for the harness's own interface."
    )
    permissions: Permissions | None = Field(None, description="read-only, edit (the default), ask or full.")
    allow_commands: Texts | None = Field(None, description="Commands that the agent may run, besides verify.")
    harness_args: list[Label] | None = Field(None, description="Further arguments for the harness's command line.")
    setup: Text | None = Field(None, description="A shell command that runs once in each new worktree.")
    verify: Text | None = Field(None, description="A shell command that must pass for the work to count.")
    commit_message: Text | None = Field(None, description="The message for work that has none of its own.")
    timeout: Duration | None = Field(None, description='How long an attempt may take: seconds, or text like "1h30m".')
    retries: int | None = Field(None, ge=0, description="How often a failed worker runs again (default 0).")
    seed_paths: Texts = Field([], description="Local files, folders or globs to copy into the worktree.")
    env: dict[Annotated[str, AfterValidator(_variable_name)], Label] = Field(
        {}, description="Environment variables to add. Values may hold placeholders."
    )


class WorkerPlan(Settings):
    name: Label | None = Field(None, description="The worker's name (default worker-N).")
    task: Text | None = Field(None, description="What the worker is to do.")
    task_file: Text | None = Field(None, description="A file in the repository that holds the task.")
    role: Text | None = Field(None, description="One of our five roles, or one in the project's .claude/agents.")
    depends_on: Texts = Field([], description="Workers whose results this one starts from.")
    owns: Texts = Field([], description="Globs of the paths that this worker is meant to change.")
    requires_approval: bool = Field(False, description="Hold the worker until `orchestrate approve`.")


class Plan(Settings):
    """A plan for orchestrate-worktrees."""

    json_schema: Text | None = Field(None, alias="$schema", description="Where editors find this schema.")
    description: Text | None = Field(None, description="What the plan is for.")
    session_name: Label | None = Field(None, description="The session's name (default: the repository's folder).")
    repo_root: Folder | None = Field(None, description="The repository (default: the one holding the current folder).")
    base_ref: Label | None = Field(None, description="The commit that workers start from (default HEAD).")
    worktree_root: Folder | None = Field(None, description="Where worktrees go (default: beside the repository).")
    coordination_root: Folder | None = Field(
        None, description="Where tasks, handoffs and logs go (default: .orchestration in the repository)."
    )
    replace_existing: bool = Field(False, description="Save an existing session's work and start afresh.")
    max_parallel: int | None = Field(None, ge=1, description="How many workers may run at once (default: all).")
    budget_usd: float | None = Field(
        None, gt=0, allow_inf_nan=False, description="Start nothing new once reported cost reaches this many dollars."
    )
    notify: Text | None = Field(
        None, description="A shell command that runs when a worker fails or needs a person, and at the end."
    )
    rounds: int = Field(0, ge=0, description="How often a NEEDS WORK review sends work back (default 0).")
    seed_changes: bool = Field(False, description="Seed every uncommitted change that git does not ignore.")
    review_base: Label | None = Field(None, description="Show roles the commits since this ref as part of the change.")
    workflow: Text | None = Field(None, description="The name of the workflow, for the report.")
    workers: list[WorkerPlan] = Field(max_length=MAX_WORKERS, description="The workers.")
