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
_QUOTED = 30  # characters: a line of the task that is this long does not turn up by chance


def for_uncommitted_work(worker: Worker) -> str:
    """Of the commits that we make on a worker's branch. They are given another as they land."""
    return f"Uncommitted work of {worker.slug}"


def is_ours(worker: Worker, message: str) -> bool:
    as_in_format_2 = f"{worker.slug}: {worker.task}".partition("\n")[0][:71].rstrip()
    return message.strip() == for_uncommitted_work(worker) or message.startswith(as_in_format_2)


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
        "" if _quotes_task(worker, said.commit_message or "", whole_only=True) else said.commit_message,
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


def _quotes_task(worker: Worker, text: str, whole_only: bool = False) -> bool:
    """A message that was written as one may well say what a one-line task says."""
    lines = [" ".join(line.split()) for line in worker.task.splitlines() if line.strip()]
    text, whole = " ".join(text.split()), " ".join(lines)
    if whole_only:
        return whole in text and (len(lines) > 1 or len(whole) > _SUBJECT_LENGTH)
    return whole in text or any(len(line) >= _QUOTED and line in text for line in lines)
