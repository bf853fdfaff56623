"""Make text from workers safe and short enough to show."""

import re

# Compiled on first use: every command imports this, and a snapshot needs neither.
_ESCAPES = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_k][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~])"
_CONTROLS = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def printable(text: str) -> str:
    """Replace whatever a terminal would act on, except newlines and tabs."""
    return re.sub(_CONTROLS, "\ufffd", text.replace("\r\n", "\n"))


def from_terminal(output: str) -> str:
    """Turn what a program wrote to its terminal into plain lines."""
    lines = re.sub(_ESCAPES, "", output).split("\n")
    return re.sub(_CONTROLS, "", "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines))


def last_lines(text: str, count: int = 40, length: int = 4000) -> str:
    return "\n".join(text.rstrip().split("\n")[-count:])[-length:]


def fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", text))])
    return f"{fence}\n{text}\n{fence}"


def one_line(text: str) -> str:
    return " ".join(text.splitlines())


def clipped(text: str, length: int) -> str:
    text = one_line(text)
    return text if len(text) <= length else text[: length - 1] + "…"
