"""Follow a shell command's quoting, so that text can be put anywhere in it and stay text."""

import re
import shlex
from dataclasses import dataclass, replace
from itertools import dropwhile

from orchestrate_worktrees.errors import UsageError

_HEREDOC = re.compile(r"""<<-?[ \t]*((?:'[^']*'|"[^"]*"|\\.|[^\s;&|()<>'"\\])+)""")
_EXPANSIONS = {"$((": "arithmetic", "$(": "substitution", "${": "parameter", "`": "backticks"}
_QUOTES = {"$'": "ansi", "'": "single", '"': "double"}
_IN_CODE = {**_EXPANSIONS, **_QUOTES, "<(": "substitution", ">(": "substitution", "((": "arithmetic", "(": "code"}
# What may open inside each context, and what closes it.
_GRAMMAR: dict[str, tuple[dict[str, str], str | None]] = {
    "top": (_IN_CODE, None),
    "code": (_IN_CODE, ")"),
    "substitution": (_IN_CODE, ")"),
    "case": (_IN_CODE, None),
    "backticks": (_IN_CODE, "`"),
    "arithmetic": ({**_EXPANSIONS, "(": "group"}, "))"),
    "group": ({**_EXPANSIONS, "(": "group"}, ")"),
    "parameter": ({**_EXPANSIONS, '"': "double"}, "}"),
    "double": (_EXPANSIONS, '"'),
    "single": ({}, "'"),
    "ansi": ({}, "'"),
    "comment": ({}, None),
    "heredoc": (_EXPANSIONS, None),
    "quoted heredoc": ({}, None),
}
_CODE = ("top", "code", "substitution", "case", "backticks")
_VERBATIM = ("single", "comment", "quoted heredoc")
_LONGEST_DELIMITER = 200
_CASE = re.compile(r"case\s+\S+\s+in\s")
_ESAC = re.compile(r"esac\b")
_QUOTED = re.compile(r"""\\.|'[^']*+'|"(?:\\.|[^"\\])*+"|`[^`]*+`""", re.DOTALL)


@dataclass(frozen=True)
class Context:
    kind: str
    delimiter: str = ""
    start: int = 0  # of a comment or a heredoc


class Scanner:
    """Walks a command from left to right, keeping the stack of what is open."""

    def __init__(self, command: str) -> None:
        self._command = command
        self._position = 0
        self._stack = [Context("top")]
        self._line = ""  # the current line so far, with its placeholders filled in
        self._announced: list[Context] = []
        self._misread: str | None = None

    def advance_to(self, position: int) -> bool:
        """Move on to `position`. False means that it is escaped, or in a comment."""
        while self._position < position:
            start = self._position
            self._position += self._step()
            self._line = (self._line + self._command[start : self._position]).rpartition("\n")[2][-_LONGEST_DELIMITER:]
        return self._position == position and self._stack[-1].kind != "comment"

    def skip_to(self, position: int) -> None:
        self._position = position

    def misread(self) -> str | None:
        """Where we are, if it is a place in which macOS's bash 3.2 would take text for code.

        It finds the end of `$(…)` by counting quotes and brackets, even in a heredoc, a comment or a `case`.
        """
        if any(context.delimiter for context in self._in_substitution()):
            return "in a heredoc inside $(…)"
        return self._misread

    def _in_substitution(self) -> list[Context]:
        return list(dropwhile(lambda context: context.kind != "substitution", self._stack))

    def literal(self, text: str) -> str:
        """Write `text` so that the shell reads exactly that at the current position."""
        self._refuse_heredoc_end(text)
        if text and shlex.quote(text) == text:
            return text
        return self.nested(_literal_in(self._stack[-1].kind, text))

    def nested(self, code: str) -> str:
        """Write shell code so that it survives the backticks around the current position."""
        for context in self._stack:
            if context.kind == "backticks":
                code = _escape(code, "\\`$")
        return code

    def _refuse_heredoc_end(self, text: str) -> None:
        self._line += text
        # The rest of its last line counts too, unless that holds another placeholder, which is checked in its turn.
        after = self._command[self._position :].partition("\n")[0]
        lines = [line.lstrip("\t") for line in (self._line + after).split("\n")]
        self._line = self._line.rpartition("\n")[2]
        for delimiter in filter(None, (context.delimiter for context in self._stack)):
            if delimiter in lines:
                raise UsageError(
                    f'a line of the text would end the heredoc "{delimiter}"',
                    "inside a heredoc, use the ORCHESTRATE_* environment variables",
                )

    def _step(self) -> int:
        command, at, kind = self._command, self._position, self._stack[-1].kind
        if command[at] == "\\" and kind not in _VERBATIM:
            return 2
        if command[at] == "\n":
            return self._newline()
        openers, closer = _GRAMMAR[kind]
        if kind == "parameter" and next(c.kind for c in reversed(self._stack) if c.kind != kind) in _CODE:
            openers = openers | _QUOTES  # single quotes count here, but not inside "${…}"
        if closer and command.startswith(closer, at):
            self._stack.pop()
            return len(closer)
        if kind in _CODE and (length := self._syntax()):
            return length
        for opener, opened in openers.items():
            if command.startswith(opener, at):
                self._stack.append(Context(opened))
                return len(opener)
        return 1

    def _syntax(self) -> int:
        """Step over a comment's start, a heredoc's announcement or a `case` keyword."""
        command, at = self._command, self._position
        if command[at] == ")" and self._stack[-1].kind == "case" and self._in_substitution():
            self._misread = "after a case pattern without its opening bracket inside $(…)"
        if command.startswith("<<<", at):
            return 3
        if heredoc := _HEREDOC.match(command, at):
            delimiter = re.sub(r"""['"\\]""", "", heredoc[1])
            self._announced.append(Context("heredoc" if delimiter == heredoc[1] else "quoted heredoc", delimiter))
            return len(heredoc[0])
        if at and command[at - 1] not in " \t\n;&|(":
            return 0
        if command[at] == "#":
            self._stack.append(Context("comment", start=at))
        elif _CASE.match(command, at):
            self._stack.append(Context("case"))
        elif self._stack[-1].kind == "case" and _ESAC.match(command, at):
            self._stack.pop()
        else:
            return 0
        return 1

    def _newline(self) -> int:
        if self._stack[-1].kind == "comment":
            self._close_prose()
        if self._announced and self._stack[-1].kind in _CODE:
            self._stack.append(replace(self._announced.pop(0), start=self._position))
        line = self._command[self._position + 1 :].partition("\n")[0]
        if self._stack[-1].delimiter and line.lstrip("\t") == self._stack[-1].delimiter:
            self._close_prose()
            return 1 + len(line)
        return 1

    def _close_prose(self) -> None:
        bare = _QUOTED.sub("", self._command[self._stack.pop().start : self._position])
        if self._in_substitution() and (re.search("['\"`]", bare) or bare.count("(") != bare.count(")")):
            self._misread = "after a comment or heredoc with an unpaired quote or bracket inside $(…)"


def single_quoted(text: str) -> str:
    return "'" + _literal_in("single", text) + "'"


def _literal_in(kind: str, text: str) -> str:
    match kind:
        case "single":
            return text.replace("'", "'\\''")
        case "double":
            return _escape(text, '\\`$"')
        case "parameter":
            # bash would act on "<(", "{1..2}" and "{a,b}" even here, so expansions part them.
            parted = re.sub(r"(?<=[<>])(?=\()|(?<=\.)(?=\.)", "${0+}", _escape(text, '\\`$"'))
            return '"' + parted.replace(",", "${0+,}") + '"'
        case "ansi":
            return _escape(text, "\\'")
        case "heredoc":
            return _escape(text, "\\`$")
        case "quoted heredoc":
            return text
        case "arithmetic" | "group":
            raise UsageError("a placeholder with text in it stands in shell arithmetic", "only {port} is a number")
    return single_quoted(text)


def _escape(text: str, special: str) -> str:
    return text.translate({ord(char): "\\" + char for char in special})
