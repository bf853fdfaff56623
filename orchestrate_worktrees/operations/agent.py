"""Run an agent worker's CLI. This is the command of its pane's work stage."""

import os
import shlex
import signal
import subprocess
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from orchestrate_worktrees import harnesses
from orchestrate_worktrees.core import brief, placeholders
from orchestrate_worktrees.core.agents import total
from orchestrate_worktrees.core.model import Worker
from orchestrate_worktrees.core.record import Record
from orchestrate_worktrees.harnesses import common
from orchestrate_worktrees.harnesses.common import Invocation, Request
from orchestrate_worktrees.harnesses.events import Failed
from orchestrate_worktrees.harnesses.json_lines import Tail
from orchestrate_worktrees.harnesses.permissions import simple_commands
from orchestrate_worktrees.operations.agent_events import Tracker
from orchestrate_worktrees.operations.agent_terminal import PaneTerminal
from orchestrate_worktrees.system import files, processes, scripts
from orchestrate_worktrees.system.store import Store

POLL_EVERY = 0.2
MAX_ARGUMENT_BYTES = 100_000


def run_agent(store: Store, slug: str, show: Callable[[str], None]) -> int:
    """Return the worker's exit code, which is 0 only if the agent gave its answer."""
    record = store.record(slug)
    worker = record.definition
    assert worker and worker.harness
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is the CLI's to handle
    run = _run_interactive if worker.mode == "interactive" else _run_headless
    tracker = Tracker(store, worker, record.launch, show)
    request = _request(store, worker, record, tracker.report.conversation)
    try:
        code = run(request, tracker)
        if request.resume and code > 0 and not tracker.report.progressed and tracker.report.failure_kind == "other":
            show("The earlier conversation could not be resumed, so a new one starts.")
            tracker = Tracker(store, worker, record.launch, show, afresh=True)
            code = run(replace(request, resume=None, prompt=_whole_brief(worker)), tracker)
            if not tracker.report.progressed:  # so the fault was not the earlier conversation's
                tracker.report.conversation = request.resume
    except OSError as error:
        tracker.take([Failed(f"it could not be run: {error}")])
        code = 127
    return tracker.finish(128 - code if code < 0 else code)


def _whole_brief(worker: Worker) -> str:
    with open(worker.task_file, errors="replace", encoding="utf-8") as file:
        text = file.read()
    if worker.mode == "interactive" and len(text.encode()) > MAX_ARGUMENT_BYTES:
        return f"Your task is in the file {worker.task_file}. Read all of it, and carry it out."
    return text


def _request(store: Store, worker: Worker, record: Record, conversation: str | None) -> Request:
    run = store.run()
    verify = placeholders.render(worker.verify or "", placeholders.values_for(run, worker, record.port))
    spent = total(store.report(other.slug).usage for other in run.workers).cost or 0
    follows_up = conversation and record.cause in ("follow-up", "unclear verdict")
    return Request(
        prompt=brief.follow_up(record.note) if follows_up else _whole_brief(worker),
        worktree=worker.worktree,
        readable=run.coordination_dir,
        folder=store.launch_folder(worker.slug, record.launch),
        env=os.environ,
        permissions=worker.permissions,
        model=worker.model,
        arguments=worker.harness_args,
        commands=[part for command in (verify, *worker.allow_commands) for part in simple_commands(command)],
        system_prompt=worker.role_prompt,
        tools=worker.tools,
        resume=conversation,
        budget=None if run.budget_usd is None else round(max(run.budget_usd - spent, 0.000001), 6),
        ask_command=shlex.join(scripts.internal(store, "ask", worker.slug)),
    )


def _prepare(invocation: Invocation) -> dict[str, str]:
    for path, text in invocation.files.items():
        files.write(path, text)
    return os.environ | invocation.env


def _run_headless(request: Request, tracker: Tracker) -> int:
    invocation, reader = harnesses.load(tracker.harness).headless(request)
    files.write(prompt := f"{request.folder}/prompt.md", request.prompt)
    with open(prompt, "rb") as stdin, open(tracker.worker.events_file, "ab") as raw:
        output = Tail(raw.name, from_end=True)
        process = subprocess.Popen(invocation.argv, env=_prepare(invocation), stdin=stdin, stdout=raw, stderr=raw)
    for ended in _moments(process, tracker):
        for line in output.lines(ended):
            tracker.read(reader, line)
        tracker.take(reader.poll())
    return 1 if tracker.must_end else process.returncode


def _run_interactive(request: Request, tracker: Tracker) -> int:
    invocation, watcher = harnesses.load(tracker.harness).interactive(request)
    terminal = PaneTerminal(f"{request.folder}/hooks.jsonl")
    process = subprocess.Popen(invocation.argv, env=_prepare(invocation) | {common.HOOK_LOG: terminal.hook_log})
    for _ in _moments(process, tracker):
        tracker.take(watcher.poll(terminal))
    return 1 if tracker.must_end else process.returncode


def _moments(process: "subprocess.Popen[bytes]", tracker: Tracker) -> Iterator[bool]:
    """Yield False a few times a second while the process runs, and then True."""
    while process.poll() is None:
        yield False
        if tracker.must_end:
            _end(process)
        with suppress(subprocess.TimeoutExpired):
            process.wait(POLL_EVERY)
    yield True


def _end(process: "subprocess.Popen[bytes]") -> None:
    """Give it the time to save its conversation, which the next run resumes."""
    files.wait_until(lambda: process.poll() is not None, 1)
    process.terminate()
    files.wait_until(lambda: process.poll() is not None, processes.GRACE)
    process.kill()
