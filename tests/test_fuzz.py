"""Seeded property tests of the parsers that we wrote. Where a shell or tmux reads our output, the real one judges."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, Phase, assume, example, given, settings
from hypothesis import strategies as st
from support import write

from orchestrate_worktrees import harnesses
from orchestrate_worktrees.core import handoff, placeholders, status_file
from orchestrate_worktrees.core.agents import AGENTS
from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.errors import UsageError
from orchestrate_worktrees.harnesses.common import Request
from orchestrate_worktrees.operations.agent_events import Tracker
from orchestrate_worktrees.plan.findings import Findings
from orchestrate_worktrees.plan.reading import read_plan
from orchestrate_worktrees.plan.schema import Plan, WorkerPlan
from orchestrate_worktrees.plan.validation import validate
from orchestrate_worktrees.system.repository import Repository
from orchestrate_worktrees.system.store import Store
from orchestrate_worktrees.system.tmux import Tmux

# FUZZ=20 tries twenty times as many examples.
EFFORT = int(os.environ.get("FUZZ", "1"))
WORKER = Worker(name="a", slug="a", task="Do a.", branch="b", worktree="w", folder="")


def seeded(examples):
    return settings(
        max_examples=examples * EFFORT,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=HealthCheck,
        phases=[Phase.explicit, Phase.generate, Phase.shrink],
    )


def made_of(*pieces, size=10):
    """Text that is mostly these pieces. Uniformly random text would hardly ever hold two in a row."""
    character = st.characters(codec="utf-8", exclude_characters="\0")
    return st.lists(st.sampled_from(pieces) | st.sampled_from(pieces) | character, max_size=size).map("".join)


def json_values(leaves, keys):
    return st.recursive(
        leaves, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3), max_leaves=6
    )


# Placeholders

SHELL_TEXT = made_of(*"'\"\\`$(){}<>|&;#*?~! \t\n-=a", "$(echo x)", "${HOME}", "\\\n", "{task}", "\nEOF\n", "\\'")
# Each is a word that must expand to exactly the value.
WORDS = ["{task}", '"{task}"', "'{task}'", "{task_sh}", '"${unset:-{task}}"', "''{task}\"\""]
# Each prints the value of the word in place of @. The dot keeps $(…) from dropping newlines.
COMMANDS = [
    "printf %s @",
    'x=$(printf %s. @); printf %s "${x%.}"',
    'x="$(printf %s. @)"; printf %s "${x%.}"',
    'x=`printf %s. @`; printf %s "${x%.}"',
    'x="`printf %s. @`"; printf %s "${x%.}"',
    'x="$(case a in (a) printf %s. @;; esac)"; printf %s "${x%.}"',
    'x="$( (printf %s. @) )"; printf %s "${x%.}"',
    'x=@; printf %s "$x"',
    "f() { printf %s @; }; f",
]
# Each prints nothing, and would put a careless scanner in the wrong context.
PRELUDES = [
    "# it's a \"comment",
    ": \\' \\\" \\`",
    ": \"it's\" 'a \"' a#b $# ${#x}",
    ": $((1 << 2)) $(( (1) + 2 ))",
    ": <<END\nit's \"\nEND",
    ": <<-'END'\n\t$( `\n\tEND",
    ": <<A <<B\n'\nA\n\"\nB",
    ': "$(echo ")" # \')\'\n)"',
    "case a in (a) : ;; b) : ')' ;; esac",
    ": ${x:-'}'} ${x:-'\"'}",
    ": \\\n a",
]
SHELLS = pytest.mark.parametrize("shell", [shell for shell in ("bash", "sh") if shutil.which(shell)])


def printed(box, shell, command, value):
    script = write(box.root / "script", placeholders.render(command, {"task": value}) + "\n")
    done = subprocess.run([box.bin / shell, script], env=box.env, cwd=box.home, input=b"", capture_output=True)
    assert (done.returncode, done.stderr) == (0, b""), script.read_text()
    return os.fsdecode(done.stdout)


@SHELLS
@seeded(120)
@given(st.lists(st.sampled_from(PRELUDES), max_size=3), st.sampled_from(COMMANDS), st.sampled_from(WORDS), SHELL_TEXT)
@example([], COMMANDS[3], "{task_sh}", "`")
@example([], COMMANDS[0], WORDS[4], "<( >(echo x)")
@example([], COMMANDS[0], WORDS[4], "} {a,b} {1..3}")
def test_a_placeholder_reaches_the_shell_as_literal_text(box, shell, preludes, command, word, value):
    assert printed(box, shell, "\n".join([*preludes, command.replace("@", word)]), value) == value


@SHELLS
@seeded(40)
@given(st.sampled_from(["EOF", "'EOF'", '"EOF"', "\\EOF"]), st.sampled_from(["", "<", "EO"]), SHELL_TEXT)
@example("EOF", "", "EOF")
@example("EOF", "EO", "F\necho injected")
def test_a_placeholder_in_a_heredoc_is_literal_or_refused(box, shell, delimiter, before, value):
    # dash itself drops a byte from a line that starts like the delimiter and goes on outside ASCII.
    assume(shell == "bash" or value.isascii())
    try:
        assert printed(box, shell, f"cat <<{delimiter}\n{before}{{task}}\nEOF", value) == f"{before}{value}\n"
    except UsageError:
        assert "EOF" in before + value


@seeded(150)
@given(made_of(*"'\"\\`(){}#\n ", "$(", "$((", "${", "$'", "<<", "E", "case x in ", "esac", "{task}", size=20))
def test_any_command_is_rendered_or_refused(command):
    assert placeholders.render_plain(command, {}) == command
    with contextlib.suppress(UsageError):
        rendered = placeholders.render(command, {"task": "it's"})
        assert "{task}" in command or rendered == command


# tmux

TMUX_TEXT = made_of(*"'\"\\$#;{}~% \t\n-a", "#{pid}", "#(true)", "\\;", "$HOME", "\\101", "%if", "\udcff")


@pytest.fixture
def tmux(box, monkeypatch):
    socket = box.tmux("new-session", "-d", "-P", "-F", "#{socket_path}", "cat")
    for name in list(os.environ):
        if name != "PYTEST_CURRENT_TEST":
            monkeypatch.delenv(name)
    for name, value in box.env.items():
        monkeypatch.setenv(name, value)
    return Tmux(socket)


@pytest.mark.parametrize("send", [Tmux.run, Tmux.feed])
@seeded(30)
@given(st.lists(TMUX_TEXT.filter(bool), min_size=1, max_size=5))
@example([";", "a;", "\\;", "a\\\\;", "{", "}", "~", "-t"])
def test_tmux_gets_each_word_as_it_was(box, tmux, send, words):
    # Through a buffer and a file, because tmux escapes what it prints.
    paths = [box.root / f"word-{index}" for index in range(len(words))]
    commands = [
        command
        for word, path in zip(words, paths, strict=True)
        for command in (["set-buffer", "-b", "word", "--", word], ["save-buffer", "-b", "word", str(path)])
    ]
    send(tmux, *commands)
    assert [os.fsdecode(path.read_bytes()) for path in paths] == words


# Handoffs

TITLES = {
    "summary": "Summary",
    "findings": "Findings",
    "filesChanged": "Files Changed",
    "validation": "Tests / Verification",
    "remainingRisks": "Remaining Risks",
    "openQuestions": "Open Questions",
}
MARKDOWN = made_of(
    *"\n\n\n\r\0#*_`:-> ", "## ", "**", "```", "~~~", "1. ", "- ", "Verdict", "SHIP", *TITLES.values(), size=30
)
ITEM = made_of(*"#*_:-. a", *TITLES.values(), size=5).map(lambda text: f"Did {' '.join(text.split())} it")
ITEM = ITEM.filter(lambda item: "\x1b" not in item)  # terminal escapes are dropped on purpose


@seeded(150)
@given(MARKDOWN)
def test_any_text_is_a_handoff_of_bounded_strings(text):
    parsed = handoff.parse(text)
    assert parsed.verdict in (None, "SHIP", "NEEDS WORK", "BLOCKED")
    assert parsed.sections.keys() >= TITLES.keys()
    for items in parsed.sections.values():
        assert len(items) <= handoff.MAX_ITEMS
        assert all(0 < len(item) <= handoff.MAX_ITEM_LENGTH and "\n" not in item for item in items)
    handoff.has_sections(text)


@seeded(80)
@given(
    st.dictionaries(st.sampled_from(list(TITLES)), st.lists(ITEM, min_size=1, max_size=3), min_size=1, max_size=3),
    st.sampled_from(["## {}", "### {}", "## 1. {}", "**{}**", "**{}:**", "2. **{}**"]),
    st.sampled_from([str, str.lower, str.upper]),
    st.sampled_from(["- {}", "* {}", "{}\n"]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["SHIP", "NEEDS WORK", "BLOCKED"]),
)
def test_a_handoff_reads_the_same_in_every_style(sections, heading, case, bullet, newline, verdict):
    lines = ["# Handoff"]
    for name, items in sections.items():
        lines += [heading.format(case(TITLES[name])), *map(bullet.format, items)]
    parsed = handoff.parse("\n".join([*lines, heading.format("Verdict"), verdict]).replace("\n", newline))
    assert {name: items for name, items in parsed.sections.items() if items} == sections
    assert parsed.verdict == verdict


# status.md

STATUS_TEXT = made_of(*"\n\r\x0b\x85\u2028*`: ", "- ", "State", "\n- State: ", "completed", "failed")


@seeded(100)
@given(STATUS_TEXT, STATUS_TEXT, st.sampled_from(["running", "queued", "interrupted", "completed", "failed"]))
def test_no_name_or_reason_makes_our_status_file_declare_another_state(name, reason, state):
    text = status_file.render(replace(WORKER, name=name, worktree=name), state, 1, reason)
    assert status_file.declaration(text) == (state if state in ("completed", "failed") else None)


@seeded(80)
@given(
    STATUS_TEXT,
    st.sampled_from(
        ["- State: {}", "* **State:** {}", "- **State**: `{}`", "- state: {}\r", "- State: {} (all of it)"]
    ),
    st.sampled_from([("completed", "completed"), ("DONE", "completed"), ("Error", "failed"), ("running", None)]),
)
def test_the_last_declaration_counts(earlier, line, declared):
    assert status_file.declaration(f"{earlier}\n{line.format(declared[0])}\n") == declared[1]


# Plans

PLAN_TEXT = made_of(*'"\\,]}\n', "//", "/*", "*/", ",]", size=5)
DOCUMENTS = st.dictionaries(
    PLAN_TEXT, json_values(st.none() | st.booleans() | st.integers() | PLAN_TEXT, PLAN_TEXT), max_size=3
)
GAPS = ["", " ", "\n", "\r\n", '// a " , ] /*\n', '/* " // \n , } */', "/**/"]
PLAN_KEYS = st.sampled_from(
    [
        *sorted({key for name, f in (Plan.model_fields | WorkerPlan.model_fields).items() for key in (name, f.alias)}),
        *("", "verfy", "worker", "\ud800"),
    ]
)
ODD = [None, True, 0, -1, 1.5, 10**400, float("nan"), float("inf"), "", "a", "1h", "9" * 400 + "h", "\0", "\ud800"]
PLAN_VALUES = json_values(st.sampled_from(ODD), st.sampled_from(["A", "1", "", "[key]", "\ud800"]))


def tokens(value, trailing_commas):
    if not isinstance(value, dict | list):
        return [json.dumps(value, ensure_ascii=False)]
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    inner = []
    for key in value if isinstance(value, dict) else range(len(value)):
        inner += [*([json.dumps(key), ":"] if opening == "{" else []), *tokens(value[key], trailing_commas), ","]
    return [opening, *(inner if trailing_commas else inner[:-1]), closing]


@seeded(60)
@given(DOCUMENTS, st.booleans(), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.randoms(use_true_random=True))
def test_comments_commas_and_encodings_do_not_change_a_plan(tmp_path, document, trailing_commas, encoding, rng):
    text = "".join(rng.choice(GAPS) + token for token in tokens(document, trailing_commas)) + rng.choice(GAPS)
    assert read_plan(write(tmp_path / "plan.json", text.encode(encoding))) == document


@seeded(100)
@given(st.binary(max_size=12) | made_of(*'{}[]",:\\1', "//", "/*", '"workers"', "\ufeff", size=15).map(str.encode))
@example(b"[" * 100_000)
@example(b'{"a": ' + b"9" * 5000 + b"}")
def test_any_file_is_read_or_refused(tmp_path, content):
    with contextlib.suppress(UsageError):
        assert isinstance(read_plan(write(tmp_path / "plan.json", content)), dict)


@seeded(120)
@given(
    st.dictionaries(PLAN_KEYS, PLAN_VALUES, max_size=3),
    st.lists(st.dictionaries(PLAN_KEYS, PLAN_VALUES, max_size=3), max_size=2),
)
def test_any_document_is_validated_to_the_end(top, workers):
    assert isinstance(validate({"workers": workers} | top, Findings("plan")), Plan)


# Harness events

ANSWER = "## Summary\n- Done."
CLAUDE_USAGE = {"inputTokens": 5, "outputTokens": 2}
# A run that succeeds, with a setback on the way. Each ends with its answer.
STREAMS = {
    "claude": [
        {"type": "system", "subtype": "init", "session_id": "one"},
        {"type": "system", "subtype": "api_retry", "error": "overloaded", "error_status": 529, "attempt": 1},
        {"type": "assistant", "message": {"content": [{"type": "tool_use", "id": "t", "name": "Bash", "input": {}}]}},
        {"type": "system", "subtype": "permission_denied", "tool_use_id": "t", "tool_name": "Bash"},
        {"type": "assistant", "message": {"content": [{"type": "text", "text": ANSWER}]}},
        {"type": "result", "subtype": "success", "result": ANSWER, "modelUsage": {"m": CLAUDE_USAGE}}
        | {"total_cost_usd": 0.1},
    ],
    "codex": [
        {"type": "thread.started", "thread_id": "one"},
        {"type": "error", "message": "Reconnecting... 1/5 (status 429)"},
        {"type": "item.started", "item": {"type": "command_execution", "command": "ls"}},
        {"type": "item.completed", "item": {"type": "file_change", "changes": [{"path": "a"}]}},
        {"type": "item.completed", "item": {"type": "agent_message", "text": ANSWER}},
        {"type": "turn.completed", "usage": {"input_tokens": 5, "cached_input_tokens": 0, "output_tokens": 2}},
    ],
    "gemini": [
        {"type": "init", "session_id": "one"},
        {"type": "error", "severity": "error", "message": "Oops"},
        {"type": "tool_use", "tool_id": "t", "tool_name": "replace", "parameters": {"file_path": "a"}},
        {"type": "tool_result", "tool_id": "t", "error": {"message": "denied by policy"}},
        {"type": "message", "role": "assistant", "content": ANSWER},
        {"type": "result", "status": "success"}
        | {"stats": {"total_tokens": 7, "input_tokens": 5, "cached": 0, "output_tokens": 2}},
    ],
    "opencode": [
        {"type": "step_start", "sessionID": "one"},
        {"type": "error", "error": {"name": "APIError", "data": {"message": "Oops", "statusCode": 400}}},
        {"type": "tool_use", "part": {"tool": "bash", "state": {"input": {}, "error": "This worker may not"}}},
        {"type": "text", "part": {"text": ANSWER}},
        {
            "type": "step_finish",
            "part": {"reason": "stop", "cost": 0.1}
            | {"tokens": {"input": 5, "output": 2, "reasoning": 0, "cache": {"read": 0, "write": 0}}},
        },
    ],
}
STRANGE = [*ODD, [], {}, ["a"], {"a": 1}, "../*/**a", "\x1b]0;x\x07"]
HARNESSES = pytest.mark.parametrize("harness", list(AGENTS))


def mutations(value):
    """Each way to drop one part of a JSON value, or put something strange in its place."""
    yield from STRANGE
    if isinstance(value, dict):
        for key, inner in value.items():
            yield {other: kept for other, kept in value.items() if other != key}
            yield from (value | {key: changed} for changed in mutations(inner))
    elif isinstance(value, list) and value:
        yield from ([changed, *value[1:]] for changed in mutations(value[0]))


def track(folder, harness, lines, mode="headless"):
    """Follow a run that prints these lines and exits with 0. Return its exit code, stored report and handoff."""
    with tempfile.TemporaryDirectory(dir=folder) as root:
        store = Store(Repository(Path(root), Path(root)), "job")
        store.repository.make_home()
        worker = replace(WORKER, harness=harness, mode=mode, folder=f"{root}/job/a")
        places = dict.fromkeys(("repo_root", "worktree_root", "base", "target", "trace_id"), root) | {"created_at": 0}
        store.save_run(
            Run(
                name="job",
                coordination_dir=f"{root}/job",
                workers=[worker],
                defaults=worker,
                **places,
                kept_in=str(store.folder),
            )
        )
        homes = dict.fromkeys(("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"), root)
        homes["GEMINI_CLI_SYSTEM_SETTINGS_PATH"] = f"{root}/settings.json"
        _, reader = getattr(harnesses.load(harness), mode)(Request("Do a.", root, root, root, homes))
        tracker = Tracker(store, worker, 1, lambda text: None)
        for line in lines:
            if mode == "headless":
                tracker.read(reader, line)
                tracker.take(reader.poll())
            else:
                tracker.take(reader.poll(SimpleNamespace(hooks=[json.loads(line)].copy, title=str, screen=str)))
        written = Path(worker.handoff_file)
        return tracker.finish(0), store.report("a"), written.read_bytes() if written.exists() else b""


def assert_fit_for_a_snapshot(report):
    assert all(value is None or (type(value) in (int, float) and value >= 0) for value in report.usage)
    json.dumps(report.usage.as_json(), allow_nan=False)
    assert all(isinstance(text, str | None) for text in (report.conversation, report.failure, *report.denials))


@HARNESSES
@seeded(25)
@given(st.lists(st.tuples(st.integers(0, 4), made_of(*'{}[]":\x1b\r', '{"type":', '"new"}', "null")), max_size=4))
def test_noise_between_events_changes_nothing(tmp_path, harness, noise):
    lines = list(map(json.dumps, STREAMS[harness]))
    for position, line in noise:
        lines.insert(position, line)
    code, report, written = track(tmp_path, harness, lines)
    assert (code, report.conversation, report.usage.input, report.usage.output) == (0, "one", 5, 2)
    assert handoff.parse(written.decode()).sections["summary"] == ["Done."]


@HARNESSES
def test_a_run_that_is_cut_short_has_not_succeeded(tmp_path, harness):
    text = "\n".join(map(json.dumps, STREAMS[harness]))
    for length in range(0, len(text), 23):
        code, report, _ = track(tmp_path, harness, text[:length].splitlines())
        assert code and report.failure


def damaged(streams):
    """A stream in which one event has changed its shape, as in another version of the CLI."""
    options = {
        harness: [[*events[:at], odd, *events[at + 1 :]] for at, event in enumerate(events) for odd in mutations(event)]
        for harness, events in streams.items()
    }
    return st.sampled_from(list(options)).flatmap(lambda name: st.tuples(st.just(name), st.sampled_from(options[name])))


@seeded(250)
@given(damaged(STREAMS))
def test_no_event_breaks_the_tracker_or_its_report(tmp_path, run):
    harness, events = run
    code, report, _ = track(tmp_path, harness, map(json.dumps, events))
    assert bool(code) == bool(report.failure)
    assert_fit_for_a_snapshot(report)


# The other two watch their CLI's transcript instead.
HOOKS = {
    "claude": [
        {"hook_event_name": "UserPromptSubmit", "session_id": "one"},
        {"hook_event_name": "PermissionRequest", "session_id": "one", "tool_name": "Bash", "tool_input": {}},
        {"session_id": "one", "cost": {"total_cost_usd": 0.1}},
        {"hook_event_name": "Stop", "session_id": "one", "last_assistant_message": ANSWER},
    ],
    "opencode": [
        {"type": "busy", "sessionID": "one", "subagent": False},
        {"type": "permission", "id": "p", "what": "bash ls"},
        {"type": "reply", "id": "p"},
        *STREAMS["opencode"][-2:],
        {"type": "idle", "subagent": False},
    ],
}


@seeded(100)
@given(damaged(HOOKS))
def test_no_hook_breaks_the_tracker_or_its_report(tmp_path, run):
    harness, events = run
    lines = [json.dumps(event) for event in events if isinstance(event, dict)]
    assert_fit_for_a_snapshot(track(tmp_path, harness, lines, "interactive")[1])
