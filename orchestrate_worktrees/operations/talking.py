"""Send text to a worker, and answer what it asks."""

import os
import termios
import time
from dataclasses import replace

from orchestrate_worktrees.core.model import Worker
from orchestrate_worktrees.core.text import printable
from orchestrate_worktrees.errors import OrchestrateError, UsageError
from orchestrate_worktrees.operations import control, new_turn, supervisor
from orchestrate_worktrees.operations.observe import observe, open_questions
from orchestrate_worktrees.operations.settle import settle_locked
from orchestrate_worktrees.system import files, panes
from orchestrate_worktrees.system.store import Store
from orchestrate_worktrees.system.tmux import PASTE_PAUSE, Pane, Tmux

START_PATIENCE = 30


def send(store: Store, worker: Worker, text: str) -> str:
    """Return what became of the text."""
    text = text.replace("\r\n", "\n").rstrip("\n")
    if printable(text) != text:
        raise UsageError("the text holds control characters, which a terminal would act on", "remove them")
    seen = observe(store)
    record, pane, status = seen.records[worker.slug], seen.panes.get(worker.slug), seen.statuses[worker.slug]
    ran = record.definition or worker
    is_there = pane is not None and not pane.dead and record.phase != "pending"
    is_blocked = status.state == "waiting" and record.outcome is not None
    if status.resumes_at:
        raise OrchestrateError(
            f"{worker.slug} is waiting out a limit. {status.reason}",
            f"send it afterwards, or use `orchestrate retry {worker.slug} -m TEXT`, which tries at once",
        )
    if ran.is_headless_agent or (is_blocked and not (ran.harness and is_there)):
        return _follow_up(store, worker, text)
    if pane is None or not is_there:
        raise OrchestrateError(
            f"{worker.slug} is not there to read it: its state is {status.state}",
            f"use `orchestrate retry {worker.slug} -m TEXT`" if record.phase == "ended" else status.reason,
        )
    tmux = panes.server(store)
    if ran.harness:
        _await_listening(store, ran, record.lingering or record.launch)
    _refuse_dialog(store, ran)
    _refuse_long_lines(tmux, pane, text)
    tmux.paste(pane.id, text)
    if ran.harness:
        time.sleep(PASTE_PAUSE)
        _refuse_dialog(store, ran)
    before = store.report(worker.slug)
    tmux.press(pane.id, "Enter")
    store.log_event("sent", worker)
    if ran.harness and before.idle:
        _await_turn(store, worker, before.turn, text)
    elif ran.harness and text.strip():
        _keep_for_a_restart(store, worker, text)
    return f"Sent to {worker.slug}."


def _keep_for_a_restart(store: Store, worker: Worker, text: str) -> None:
    """A CLI queues what it gets in mid-turn, and may lose that if a limit or a reboot ends it."""
    with store.lock_worker(worker.slug):
        record = new_turn.catch_up(store, store.run(), worker)
        note = f"{record.note}\n\nThis was sent during that turn. Act on it, unless you have already:\n\n{text}"
        store.save_record(worker.slug, replace(record, note=note.strip()))


def _await_turn(store: Store, worker: Worker, last_turn: int, text: str) -> None:
    """So that a `wait` or `merge` that follows does not take the last turn's end for this one's."""
    may_be_no_turn = text.strip()[:1] in ("", "/", "!")  # one of the CLI's own commands
    began = files.wait_until(
        lambda: store.report(worker.slug).turn != last_turn, 3 if may_be_no_turn else START_PATIENCE
    )
    if began:
        with store.lock_worker(worker.slug):
            new_turn.catch_up(store, store.run(), worker)
        supervisor.ensure(store)
    elif not may_be_no_turn:
        raise OrchestrateError(
            f"the text was typed, but {worker.slug} has not begun a turn",
            f"look at it with `orchestrate attach {worker.slug}`",
        )


def _await_listening(store: Store, worker: Worker, launch: int) -> None:
    """Text that is typed before a CLI has drawn anything would go to its first dialog."""

    def known() -> bool:
        report = store.report(worker.slug)
        return report.launch == launch and (report.listening or report.asking is not None)

    if not files.wait_until(known, START_PATIENCE):
        raise OrchestrateError(
            f"{worker.slug} has not begun its first turn", f"look at it with `orchestrate attach {worker.slug}`"
        )


def _refuse_dialog(store: Store, worker: Worker) -> None:
    if worker.harness and (report := store.report(worker.slug)).asking:
        first = (
            f"`orchestrate approve {worker.slug}`, `deny` or `attach`"
            if report.yes_keys
            else f"`orchestrate attach {worker.slug}`"
        )
        raise OrchestrateError(
            f"{worker.slug} has a dialog open, which Enter would answer. {report.asking}", f"first use {first}"
        )


def _refuse_long_lines(tmux: Tmux, pane: Pane, text: str) -> None:
    """A terminal that collects whole lines for its program silently cuts a long one."""
    limit = 4095 if os.uname().sysname == "Linux" else 1023
    if any(len(line) > limit for line in text.encode().split(b"\n")):
        device = os.open(tmux.value_of(pane.id, "pane_tty"), os.O_RDONLY | os.O_NOCTTY)
        try:
            if termios.tcgetattr(device)[3] & termios.ICANON:
                raise OrchestrateError(
                    f"its terminal would cut a line of over {limit} bytes", "break the text into lines"
                )
        finally:
            os.close(device)


def _follow_up(store: Store, worker: Worker, text: str) -> str:
    run = store.run()
    if not text.strip():
        raise UsageError("there is no text to send")
    with store.lock_worker(worker.slug):
        record = settle_locked(store, run, worker)
        if record.phase != "ended" or not record.attempt:
            raise OrchestrateError(
                f"{worker.slug} is headless, so it takes text only once it has finished",
                f"wait for it with `orchestrate wait {worker.slug}`",
            )
        panes.open_session(store, run, refresh=False)
        # A launcher has no conversation, so its brief must say what the text answers.
        note = text if (record.definition or worker).harness else control.note_for(worker, record, text)
        store.save_record(worker.slug, replace(record.requeued("follow-up", note), failures=0, throttles=0))
    store.log_event("sent", worker)
    supervisor.ensure(store)
    return f"{worker.slug} takes it as a follow-up turn."


def answer(store: Store, worker: Worker, approved: bool) -> None:
    """Approve or deny what a worker waits for: a headless request, a dialog or its gate."""
    record, report = store.record(worker.slug), store.report(worker.slug)
    pane = observe(store).panes.get(worker.slug)
    if record.phase == "started" and (questions := open_questions(store, worker.slug, record.launch)):
        asked = files.read(questions[0])
        files.write(questions[0].with_suffix(".answer"), "yes" if approved else "no")
    elif (
        (asked := report.asking or "") and pane and not pane.dead and report.launch in (record.launch, record.lingering)
    ):
        keys = report.yes_keys if approved else report.no_keys
        if not keys:
            raise OrchestrateError(
                f"only a person at the pane can answer this. {asked}", f"orchestrate attach {worker.slug}"
            )
        panes.server(store).press(pane.id, *keys)
        # So that a second `approve` does not type into the prompt.
        files.wait_until(lambda: store.report(worker.slug) != report, 5)
    else:
        return control.answer_gate(store, worker, approved)
    return store.log_event("approved" if approved else "denied", worker, asked)
