"""Choose the message of a commit that lands. No task and no local path may enter one."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from orchestrate_worktrees.core import placeholders
from orchestrate_worktrees.core.handoff import Handoff
from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.core.names import counted
from orchestrate_worktrees.core.text import from_terminal

_SUBJECT_LENGTH = 72
_WHOLE_WORDS: dict[str, Any] = {"break_long_words": False, "break_on_hyphens": False}
_QUOTED = 20  # characters: a line of the task that is this long does not turn up by chance


def for_uncommitted_work(worker: Worker) -> str:
    """Of the commits that we make on a worker's branch. They are given another as they land."""
    return f"Uncommitted work of {worker.slug}"


def is_ours(workers: Sequence[Worker], message: str) -> bool:
    return any(message.strip() in (for_uncommitted_work(each), _as_in_format_2(each)) for each in workers)


def _as_in_format_2(worker: Worker) -> str:
    subject = f"{worker.slug}: {worker.task}".partition("\n")[0]
    return (subject if len(subject) <= 72 else f"{subject[:71]}…\n\n{worker.task[:2000]}").strip()


def without_task(worker: Worker, message: str) -> str:
    """Less the lines that quote the task. A subject may well say what a short line of the task says, or asks for."""
    lines = _lines_of(worker.task)
    is_whole = " ".join(lines) in " ".join(message.split())
    quotable = [line for line in lines if is_whole or len(line) >= _QUOTED]
    subject, *body = message.strip().split("\n")
    if any(len(line) > _SUBJECT_LENGTH and line in " ".join(subject.split()) for line in lines):
        return ""
    return "\n".join(
        [subject, *(each for each in body if not any(q in " ".join(each.split()) for q in quotable))]
    ).strip()


def combined(messages: Sequence[str]) -> str:
    """For several commits as one: the first, and the subjects of the rest."""
    first, *rest = (message.strip() for message in messages)
    subjects = (message.partition("\n")[0] for message in rest if not re.match(r"(fixup|squash|amend)! ", message))
    return "\n\n".join(filter(None, (first, "\n".join(f"- {subject}" for subject in subjects))))


def choices(run: Run, worker: Worker, said: Handoff, paths: Sequence[str]) -> list[str]:
    """For work that has no commit of the worker's own, best first. The last always serves."""
    planned = placeholders.render_plain(worker.commit_message or "", placeholders.values_for(run, worker))
    summary = _from_summary(said.sections["summary"])
    written = [
        without_task(worker, said.commit_message or ""),
        planned,
        "" if _quotes_task(worker, " ".join(said.sections["summary"])) else summary,
    ]
    what = paths[0] if len(paths) == 1 and len(paths[0]) < 60 else counted(len(paths), "file")
    return [*filter(None, written), f"Update {what}"]


def without_local_paths(message: str, folders: Mapping[str, str]) -> str:
    """`folders` maps each to what stands for it. A path in a worktree becomes the repository's own."""
    for folder in sorted(folders, key=len, reverse=True):
        inside = "" if folders[folder] == "." else f"{folders[folder]}/"
        message = message.replace(f"{folder}/", inside)
        message = re.sub(re.escape(folder) + r"(?![\w-])", folders[folder], message)
    return message


def _from_summary(items: Sequence[str]) -> str:
    if not items:
        return ""
    first = re.sub(r"\*\*|__", "", from_terminal(items[0]))
    sentence, *more = re.split(r"(?<=[.!?]) +(?=[A-Z])", first, maxsplit=1)
    subject = sentence.removesuffix(".")
    if len(subject) > _SUBJECT_LENGTH:
        subject, more = textwrap.shorten(subject, _SUBJECT_LENGTH, placeholder="…", **_WHOLE_WORDS), [first]
    paragraphs = (textwrap.fill(from_terminal(item), _SUBJECT_LENGTH, **_WHOLE_WORDS) for item in (*more, *items[1:5]))
    return "\n\n".join([subject, *paragraphs]).strip()


def _quotes_task(worker: Worker, text: str) -> bool:
    lines, text = _lines_of(worker.task), " ".join(text.split())
    return " ".join(lines) in text or any(len(line) >= _QUOTED and line in text for line in lines)


def _lines_of(text: str) -> list[str]:
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]
