"""Every other verb, the dashboard and the MCP tools, in milliseconds, on a session of a given size."""

import time

import anyio
from click import ClickException
from mcp import ClientSession, StdioServerParameters, stdio_client

from . import repository
from .launch import wait_until
from .session import COMMANDS, execute, timed, write_plan

# Each worker edits a line of its own in one file, so that every pair must be merged, and ten files of its own.
WORK = """\
n=${ORCHESTRATE_WORKER_SLUG#w}
awk -v n=$n 'NR == 5 * n + 1 { $0 = "edited" } 1' shared.txt >new && mv new shared.txt
for file in 1 2 3 4 5 6 7 8 9 10; do seq 200 >part-$n-$file; done
seq 5000; printf '## Summary\\nDone.\\n' >{handoff_file}; echo ready; read -r line
"""
ANSWER = "printf '## Summary\\nFine.\\n## Verdict\\nSHIP\\n' >{handoff_file}"


def verbs(box, workers, files):
    repository.create(box, tracked=files)
    (box.repo / "shared.txt").write_text("".join(f"{line}\n" for line in range(5 * workers)))
    box.run("git", "add", "shared.txt")
    box.run("git", "commit", "--quiet", "--message", "Add a shared file")
    gates = [{"name": name, "requiresApproval": True, "launcherCommand": "true"} for name in ("yes", "no")]
    keys = {"launcherCommand": WORK, "verify": "true"}
    rows = {"dry run": timed(box, "orchestrate-worktrees", write_plan(box, workers, **keys))}
    execute(box, [{}] * workers + gates, **keys)
    logs = [box.repo / f".orchestration/bench/w{number}/output.log" for number in range(workers)]
    wait_until(lambda: all(log.exists() and "ready" in log.read_text() for log in logs), "the workers' edits")

    def time_verb(*arguments, name=None, code=0):
        rows[f"`{name or ' '.join(arguments)}`"] = timed(box, "orchestrate", *arguments, code=code)

    for verb in ("list", "status", "diff", "conflicts", "report", "control-plane", "doctor", "init", "schema"):
        time_verb(verb)
    rows["`orchestration-status --git`"] = timed(box, "orchestration-status", "--git")
    rows["`watch`, until it shows the workers"] = first_paint(box)
    rows |= anyio.run(tools, box)
    for verb, *rest in (("logs", "w0"), ("approve", "yes"), ("deny", "no"), ("stop", "w0"), ("retry", "w0")):
        time_verb(verb, *rest, name=verb)
    wait_until(lambda: logs[0].read_text().count("ready") == 2, "the retry")
    for number in range(workers):
        time_verb("send", f"w{number}", "go", name="send")
    timed(box, "orchestrate", "wait", code=1)
    time_verb("wait", code=1)
    time_verb("merge", "--dry-run")
    time_verb("merge")
    (box.root / "repo-bench-w0" / "late").write_text("unlanded\n")
    time_verb("clean")
    time_verb("restore", "w0", name="restore WORKER")
    time_verb("delegate", "Look.", "--launcher-command", ANSWER, name="delegate")
    time_verb("feature", "Build.", "--launcher-command", ANSWER, name="feature")
    return rows


def first_paint(box):
    began = time.perf_counter()
    command = ("-x", "160", "-y", "48", COMMANDS / "orchestrate", "watch")
    box.run("tmux", "new-session", "-d", "-s", "viewer", *command)
    while "w1" not in box.run("tmux", "capture-pane", "-p", "-t", "=viewer:"):
        time.sleep(0.02)
    took = 1000 * (time.perf_counter() - began)
    box.run("tmux", "kill-session", "-t", "=viewer:")
    return took


async def tools(box):
    command = {"command": str(COMMANDS / "orchestrate"), "args": ["mcp", "--launcher-command", ANSWER]}
    began, rows = time.perf_counter(), {}
    async with (
        stdio_client(StdioServerParameters(**command, cwd=box.repo, env=box.env)) as streams,
        ClientSession(*streams) as client,
    ):
        await client.initialize()
        rows["MCP: start"] = 1000 * (time.perf_counter() - began)
        bench, other = {"session": "bench"}, {"session": "other"}
        plan = {"sessionName": "other", "workers": [{"task": "Look."}]}
        calls = {
            "status": bench,
            "handoff": bench,
            "diff": bench,
            "delegate": {"task": "Look."},
            "launch": {"plan": plan},
            "wait": other,
            "stop": other,
        }
        for tool, arguments in calls.items():
            began = time.perf_counter()
            if (result := await client.call_tool(tool, arguments)).is_error:
                raise ClickException(f"{tool}: {result.content[0].text}")
            rows[f"MCP: `{tool}`"] = 1000 * (time.perf_counter() - began)
    timed(box, "orchestrate", "clean", "-s", "other")
    return rows
