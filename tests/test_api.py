import re
import shlex
import sys
from pathlib import Path

from support import worker

MANUAL = Path(__file__).parents[1] / "docs" / "mcp.md"


def python(box, code):
    box.tool("python", f'exec {shlex.quote(sys.executable)} "$@"')
    return box.run("python", "-c", code).stdout


def test_the_manuals_example(box):
    [(code, output)] = re.findall(r"```python\n(.*?)```\n.*?```text\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    assert python(box, code) == output


def test_errors_timeouts_and_failures(box):
    box.plan(worker("a", "hold a"), worker("b", "exit 1"))
    code = f"""
from orchestrate_worktrees import api
try:
    api.load_plan({{"workers": [{{"launcherCommand": "true"}}]}})
except api.UsageError as error:
    print("no task" in str(error))
api.launch(api.load_plan({str(box.plan_file)!r}))
print(api.wait("job", ["b"]), api.wait("job", timeout=0), api.snapshot("job")["session"]["state"], sep="\\n")
print(api.delegate("Go.", defaults=api.Defaults(launcher_command="exit 1")).ok)
"""
    assert python(box, code).splitlines() == ["True", "unsuccessful", "timed out", "active", "False"]
