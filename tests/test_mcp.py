import json
import re
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from support import COMMANDS, until, worker, write

# The task is the script, so that one server can run workers of every kind.
OBEY = ("--launcher-command", "eval {task} > {handoff_file}")


class Server:
    """`orchestrate mcp`, through the SDK's client."""

    def __init__(self, portal, client):
        self.portal, self.client, self.progress = portal, client, []

    def begin(self, tool, **arguments):
        async def note(progress, total, message):
            self.progress.append(message)

        return self.portal.start_task_soon(partial(self.client.call_tool, tool, arguments, progress_callback=note))

    def end(self, call, error=False):
        result = call.result(60)
        assert result.is_error == error, result
        return result.content[0].text

    def __call__(self, tool, error=False, **arguments):
        return self.end(self.begin(tool, **arguments), error)

    def result(self, session, error=False):
        def ended():
            result = self.begin("wait", session=session).result(60)
            return "Not finished yet" not in result.content[0].text and result

        result = until(ended)
        assert result.is_error == error, result
        return result.content[0].text


@contextmanager
def serving(box, *options):
    command = StdioServerParameters(
        command=str(COMMANDS / "orchestrate"), args=["mcp", *map(str, options)], env=box.env, cwd=box.repo
    )
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(command)) as client:
        yield Server(portal, client)


def handle(text):
    return re.search(r'Call wait with session "(.*)"', text)[1]


def test_five_calls_run_at_once_and_a_failure_harms_no_other(box):
    with serving(box, *OBEY) as call:
        tools = {tool.name: tool.description for tool in call.portal.call(call.client.list_tools).tools}
        assert set(tools) == {"delegate", "launch", "status", "wait", "handoff", "diff", "stop"}
        assert "none of your conversation" in tools["delegate"] and "Do not delegate" in tools["delegate"]

        calls = [call.begin("delegate", task=f"hold all; echo Answer {number}.") for number in range(5)]
        box.held("all", 5)
        failing = call.begin("delegate", task="note sixth; exit 7")
        until(lambda: any("queued" in message for message in call.progress))
        assert "queued behind" in call("status") and box.notes("sixth") == []
        box.release("all")
        assert "code 7" in call.end(failing, error=True)
        for number, each in enumerate(calls):
            assert call.end(each).startswith(f"Conclusion:\n- Answer {number}.\n")
        assert call("status") == "There are no sessions."
    assert (box.branches(), box.sessions()) == (["main"], [])


def test_a_long_call_returns_a_handle_that_outlives_the_server(box):
    task = "echo new > new.txt; hold it; echo Done."
    with serving(box, *OBEY, "--patience", "0.2s") as call:
        session = handle(call("delegate", task=task))
        box.held("it")
        twin = call("delegate", task=task)
        assert "already running" in twin and handle(twin) == session
        assert "worker: running" in call("status", session=session)
        assert "+new" in call("diff", session=session)
    with serving(box, *OBEY, "--patience", "0.2s") as call:
        twin = call("delegate", task=task)
        assert "already running" in twin and handle(twin) == session
        box.release("it")
        assert "Files changed:\n- new.txt" in call.result(session)
        assert "Done." in call("handoff", session=session)
    assert len(box.notes("it.held")) == 1

    taken = box.snapshot(session)
    trace, parent = taken["session"]["traceId"], taken["session"]["parentId"]
    events = [json.loads(line) for line in Path(taken["session"]["eventLog"]).read_text().splitlines()]
    links = {event["event"]: (event["traceId"], event["parentId"]) for event in events}
    assert parent and links["tool call"] == (parent, None) and links["launched"] == (trace, parent)
    assert links["completed"] == (taken["workers"][0]["runtime"]["traceId"], trace)


def test_stop_and_the_handles_of_ended_delegations(box):
    with serving(box, *OBEY, "--patience", "0s", "--max-parallel", "1", "--verify", "test -f ok") as call:
        running = handle(call("delegate", task="hold it; touch ok; echo Second try."))
        box.held("it")
        queued = handle(call("delegate", task="note never"))
        assert "queued" in call("diff", session=queued)
        assert "before it started" in call("stop", session=queued)
        assert "Stopped worker" in call("stop", session=running)
        assert "stopped" in call.result(running, error=True) and "stopped" in call.result(queued, error=True)

        box.release("it")
        box.orchestrate("retry", "worker", "-s", running)
        assert "Second try." in call.result(running)

        # The server's verify would fail, and a worker that only reads is spared it.
        cleaned = handle(call("delegate", task="echo Read.", role="planner"))
        assert "Read." in call.result(cleaned) and "Read." in call("handoff", session=cleaned)
        assert "completed" in call("status", session=cleaned)
        assert call("diff", session=cleaned) == "It changed nothing."
        assert call("stop", session=cleaned) == "Nothing was running."
        assert "nowhere" in call("wait", session="nowhere", error=True)
    assert box.notes("never") == []


def test_a_launched_plan_stops_at_its_gate(box):
    plan = {
        "sessionName": "job",
        "workers": [
            {"name": "a", "task": "echo a > a.txt; echo Made a."},
            {"name": "b", "task": "exit 3", "dependsOn": ["a"], "requiresApproval": True},
        ],
    }
    with serving(box, *OBEY) as call:
        assert handle(call("launch", plan=plan)) == "job"
        assert "It needs a person" in call("wait", session="job")
        assert "Made a." in call("handoff", session="job", worker="a")
        assert "a.txt (+1 -0)" in call("diff", session="job", stat=True)
        del plan["workers"][1]["requiresApproval"]
        assert "exists" in call("launch", plan=plan, error=True)
        assert box.states()["b"] == "waiting"
        box.orchestrate("approve", "b")
        assert "code 3" in call("wait", session="job", error=True)


def test_calls_cannot_go_beyond_the_servers_options(box):
    own = {"name": "a", "task": "Go."}
    excesses = {
        "launcherCommand": "note ran",
        "launcher_command": "note ran",
        "setup": "note ran",
        "verify": "",
        "env": {"BASH_ENV": "x"},
        "harness": "claude",
        "harnessArgs": ["--yolo"],
        "allowCommands": ["rm"],
        "permissions": "full",
        "timeout": "2m",
    }
    top_only = {"notify": "note ran", "repoRoot": "..", "worktreeRoot": "..", "replaceExisting": True, "rounds": 2}
    trusted = box.plan(worker("a", "note trusted"))
    other = write(box.root / "other.json", trusted.read_text())
    options = ("--launcher-command", "hold it", "--verify", "note verified", "--timeout", "1m", "--rounds", "1")
    with serving(box, *options, "--max-parallel", "1", "--plan", trusted) as call:
        for key, value in (excesses | top_only).items():
            assert "from a tool call" in call("launch", plan={key: value, "workers": [own]}, error=True)
            assert "from a tool call" in call("launch", plan={"workers": [own | {key: value}]}, error=True)
        for key in ("harness", "permissions", "timeout"):
            assert "from a tool call" in call("delegate", task="Go.", **{key: excesses[key]}, error=True)
        assert "outside" in call("launch", plan={"workers": [{"taskFile": str(other)}]}, error=True)
        assert "launcherCommand" in call("launch", plan=str(other), error=True)
        assert box.sessions() == []

        box.plan(worker("a", "note ran"))  # too late: the server has read it
        call.result(handle(call("launch", plan=str(trusted))))
        assert (len(box.notes("trusted")), len(box.notes("verified")), box.notes("ran")) == (1, 1, [])

        many = {"maxParallel": 9, "workers": [{"task": "$(note ran)"}, {"task": "Go."}]}
        assert "1 running, 1 queued" in call("launch", plan=many)
    assert "{task_raw}" in box.orchestrate("mcp", "--launcher-command", "agent {task_raw}", code=2).stderr
