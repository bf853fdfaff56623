"""Turn a plan's JSON into a `Plan`, noting each fault and carrying on without the faulty value."""

import resource
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic.alias_generators import to_camel

from orchestrate_worktrees.core.names import near_miss
from orchestrate_worktrees.plan.findings import Findings
from orchestrate_worktrees.plan.reading import camel_case, too_many_workers
from orchestrate_worktrees.plan.schema import Plan, Settings, WorkerPlan

Model = TypeVar("Model", bound=BaseModel)

_MAX_KEYS = 100  # of the plan, or of a worker
_MAX_ENTRIES = 10_000  # of a list, or of env
_MAX_DEFAULTS_BYTES = 20_000_000

# Harmless labels, wherever they stand.
_LABELS = ("name", "description", "task", "$schema")
_COMMANDS = ("launcherCommand", "setup", "verify", "notify")
# What other tools call our keys.
_SYNONYMS = {
    **dict.fromkeys(("after", "dependencies", "needs", "requires"), "dependsOn"),
    **dict.fromkeys(("command", "run"), "launcherCommand"),
    "prompt": "task",
    "agent": "harness",
}


def _keys(model: type[BaseModel]) -> dict[str, str]:
    return {field.alias or name: field.description or "" for name, field in model.model_fields.items()}


_TOP_KEYS, _WORKER_KEYS = _keys(Plan), _keys(WorkerPlan)


def validate(document: Mapping[str, Any], findings: Findings) -> Plan:
    top = _known_keys(document, "", _TOP_KEYS, findings)
    workers = top.get("workers")
    if not isinstance(workers, list) or not workers:
        findings.error("workers", "a plan needs a list of workers", 'add "workers": [{"name": "a", "task": "…"}]')
        workers = []
    if problem := too_many_workers(workers):
        findings.error("workers", *problem)
        findings.raise_errors()
    # One at a time, so that the errors of a huge plan are never all in memory.
    plan = _valid(Plan, top | {"workers": []}, "", findings)
    for index, worker in enumerate(workers):
        place = f"workers[{index}]"
        plan.workers.append(_valid(WorkerPlan, _worker(worker, place, findings), f"{place}.", findings))
    _limit_defaults(plan, findings)
    _fit_open_files(plan, findings)
    return plan


def _valid(model: type[Model], given: dict[str, Any], prefix: str, findings: Findings) -> Model:
    while True:
        try:
            return model.model_validate(given)
        except ValidationError as invalid:
            for error in invalid.errors():
                _drop(given, prefix, error["loc"], error["msg"], findings)


def _limit_defaults(plan: Plan, findings: Findings) -> None:
    """Each worker gets its own copy of them."""
    sizes = {to_camel(name): len(str(getattr(plan, name))) for name in Settings.model_fields}
    if sum(sizes.values()) * len(plan.workers) > _MAX_DEFAULTS_BYTES:
        message = f"repeated for {len(plan.workers):,} workers, it is over the limit of 20 MB"
        findings.error(max(sizes, key=sizes.__getitem__), message, "move long text into a file, or split the plan")
        findings.raise_errors()


def _fit_open_files(plan: Plan, findings: Findings) -> None:
    """A running worker takes two in the tmux server, which hangs when it has none left. Its limit is usually ours."""
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    room = max(limit // 2 - 16, 1)
    if limit > 0 and min(len(plan.workers), plan.max_parallel or len(plan.workers)) > room:
        plan.max_parallel = room
        findings.warn("maxParallel", f"at most {room} workers will run at once, because `ulimit -n` is {limit}")


def _worker(worker: Any, place: str, findings: Findings) -> dict[str, Any]:
    if isinstance(worker, dict):
        return _known_keys(worker, f"{place}.", _WORKER_KEYS, findings)
    findings.error(place, "a worker is an object", 'write {"name": "a", "task": "…"}')
    return {}


def _known_keys(given: Mapping[str, Any], prefix: str, known: Mapping[str, str], findings: Findings) -> dict[str, Any]:
    if len(given) > _MAX_KEYS:
        message = f"{len(given):,} keys are over the limit of {_MAX_KEYS}"
        findings.error(prefix[:-1] or "the plan", message, "remove those that `orchestrate schema` does not list")
        findings.raise_errors()
    kept: dict[str, Any] = {}
    _refuse_repeats(given, prefix, findings)
    for written, value in given.items():
        key, place = camel_case(written), prefix + written
        if key in kept:
            findings.error(place, f'the key "{key}" is given twice', "keep one spelling")
        elif key in known and key in _COMMANDS and isinstance(value, list | dict):
            hint = "prose belongs in the task; to run several commands, join them with &&"
            findings.error(place, f"{key} is a shell command here, written as one string", hint)
        elif key in known:
            kept[key] = value
            _refuse_repeats(value, f"{place}.", findings)
        elif key in _TOP_KEYS | _WORKER_KEYS and key not in _LABELS:
            home = "at the top of the plan" if prefix else "on a worker"
            findings.error(place, "this key does not belong here", f"put it {home}")
        elif guess := near_miss(key, known):
            findings.error(place, "unknown key", f'did you mean "{guess}"?')
            if guess not in map(camel_case, given):
                kept[guess] = value
        else:
            ours = _SYNONYMS.get(key)
            findings.warn(place, "unknown key, ignored" + (f'; did you mean "{ours}"?' if ours else ""))
    for key, value in kept.items():
        if key != "workers" and isinstance(value, list | dict) and len(value) > _MAX_ENTRIES:
            findings.error(prefix + key, f"{len(value):,} entries are over the limit of {_MAX_ENTRIES:,}", "list fewer")
            findings.raise_errors()
    return {key: value for key, value in kept.items() if value is not None}


def _refuse_repeats(value: Any, prefix: str, findings: Findings) -> None:
    for key in getattr(value, "repeated", ()):
        findings.error(prefix + key, f'the key "{key}" is given twice', "remove one")


def _drop(given: dict[str, Any], prefix: str, location: Sequence[int | str], message: str, findings: Findings) -> None:
    key = str(location[0])
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location if part != "[key]")
    message = message.removeprefix("Value error, ").removeprefix("Input ")
    findings.error(prefix + place[1:], message, f"{key}: {(_TOP_KEYS | _WORKER_KEYS)[key]}")
    given.pop(key, None)
