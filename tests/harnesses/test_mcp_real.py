"""Claude Code as a client of our MCP server."""

from rig import install
from scripted import Answer, Call, Run
from support import COMMANDS, write

TOOL = "mcp__orchestrate__delegate"


def test_claude_code_delegates_to_claude_code_and_gets_only_the_result(box, model):
    install(box, model, "claude")
    write(box.repo / "notes.txt", "a long transcript\n")
    box.run("claude", "mcp", "add", "orchestrate", "--", COMMANDS / "orchestrate", "mcp")
    look_up = Call("ToolSearch", {"query": f"select:{TOOL}"})  # it loads a server's tools on demand
    model.script(look_up, Call(TOOL, {"task": "Find the dates."}), Answer("Delegated."), when="the caller's prompt")
    model.script(Run("cat notes.txt"), Answer("## Conclusion\n\nThey are in dates.py."), when="# Worker Task")
    done = box.run("claude", "-p", "This is the caller's prompt.", "--allowedTools", TOOL)

    _, loaded, _, worked, answered = model.requests
    assert "Delegated." in done.stdout and TOOL in loaded.tools and "Do not delegate" in loaded
    assert "Find the dates." in worked and "a long transcript" in worked and "the caller's prompt" not in worked
    assert "Conclusion:\n- They are in dates.py." in answered and "Usage: 240 tokens" in answered
    assert "a long transcript" not in answered
    assert (box.branches(), box.sessions()) == (["main"], [])
