"""Put our own copies of the agent CLIs in a sandbox, set up to talk to the scripted model and nothing else."""

import json
import re
from pathlib import Path

from scripted import CACHED, INPUT, OUTPUT, Answer
from support import contents, until, write

INSTALLED = Path(__file__).resolve().parents[2] / ".cache" / "harnesses" / "bin"
HARNESSES = ("claude", "codex", "gemini", "opencode")
BRANCH = "orchestrator-job-a"
HANDOFF = Answer("## Summary\n\nAll done.\n\n## Sources\n\n- README.md")
# Without one, Gemini CLI first asks the model which model to use, and counts that too.
MODELS = {"gemini": "gemini-2.5-pro"}

_CODEX_CONFIG = """\
model_provider = "mock"
check_for_update_on_startup = false
web_search = "disabled"
chatgpt_base_url = "{url}/chatgpt/"
cli_auth_credentials_store = "file"
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
tui.show_tooltips = false
tui.screen_reader_detection_done = true  # or it adds this itself
allow_login_shell = false  # which would bring back the machine's own PATH
# The sandbox's repository is under /tmp, where a real one would not be.
sandbox_workspace_write.exclude_slash_tmp = true

[features]
plugins = false
apps = false
daemon_updates = false
daemon_auto_start = false
in_app_updates = false
api_key_model_discovery = false
model_catalog_lookup = false

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
env_key = "MOCK_KEY"
wire_api = "responses"
"""


def _claude(box, url, trusted):
    switches = """
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL
        DISABLE_AUTOUPDATER DISABLE_ERROR_REPORTING DISABLE_TELEMETRY
    """
    box.env |= {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "test", **dict.fromkeys(switches.split(), "1")}
    state = {
        "hasCompletedOnboarding": True,
        "theme": "dark",
        "customApiKeyResponses": {"approved": ["test"], "rejected": []},
        "projects": {str(box.repo): {"hasTrustDialogAccepted": trusted}},
    }
    write(box.home / ".claude.json", json.dumps(state))  # its own state, which it rewrites at each start
    return write(box.home / ".claude" / "settings.json", "{}")


def _codex(box, url, trusted):
    box.env["MOCK_KEY"] = "test"
    trust = f'\n[projects.{json.dumps(str(box.repo))}]\ntrust_level = "trusted"\n' if trusted else ""
    return write(box.home / ".codex" / "config.toml", _CODEX_CONFIG.format(url=url) + trust)


def _gemini(box, url, trusted):
    box.env |= {"GEMINI_API_KEY": "test", "GOOGLE_GEMINI_BASE_URL": url, "METADATA_SERVER_DETECTION": "none"}
    settings = {
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "tools": {"useRipgrep": False},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
    }
    return write(box.home / ".gemini" / "settings.json", json.dumps(settings))


def _opencode(box, url, trusted):
    model = {"tool_call": True, "cost": {"input": 3, "output": 15}, "limit": {"context": 200000, "output": 8000}}
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": "test"},
        "models": {"m": model},
    }
    config = {
        "$schema": "https://opencode.ai/config.json",  # or it adds this itself
        "autoupdate": False,
        "share": "disabled",
        "enabled_providers": ["mock"],
        "model": "mock/m",
        "provider": {"mock": provider},
    }
    for name in ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "CLAUDE_CODE"):
        box.env[f"OPENCODE_DISABLE_{name}"] = "1"
    box.env["npm_config_offline"] = "true"
    return write(box.home / ".config" / "opencode" / "opencode.json", json.dumps(config))


def install(box, model, harness, trusted=True):
    """Put one CLI on the sandbox's PATH, and return the user's settings file for it."""
    for name in (harness, "node"):
        if not (box.bin / name).exists():
            (box.bin / name).symlink_to(INSTALLED / name)
    proxies = {"HTTP_PROXY": model.url, "HTTPS_PROXY": model.url, "NO_PROXY": "127.0.0.1,localhost"}
    box.env |= proxies | {name.lower(): value for name, value in proxies.items()}
    configure = {"claude": _claude, "codex": _codex, "gemini": _gemini, "opencode": _opencode}[harness]
    return configure(box, model.url, trusted)


def agent(harness, name="a", **keys):
    """One entry for a plan's `workers`."""
    model = {"model": MODELS[harness]} if harness in MODELS else {}
    return {"name": name, "task": f"Do the task of {name}.", "harness": harness, **model, **keys}


def runtime(box, slug="a"):
    return box.workers()[slug]["runtime"]


def tokens(box, slug="a"):
    usage = runtime(box, slug)["usage"]
    return usage["inputTokens"], usage["cachedTokens"], usage["outputTokens"]


def replies(count):
    """The tokens of that many scripted replies."""
    return INPUT * count, CACHED * count, OUTPUT * count


def screen(box, slug="a"):
    return box.tmux("capture-pane", "-p", "-J", "-t", box.pane(slug))


def press(box, key, slug="a"):
    box.tmux("send-keys", "-t", box.pane(slug), key)


def saved(box, text):
    """Wait until the CLI has this text on disk, which is a moment after it was sent, and we know where."""

    def in_transcript():
        stored = (data for data in contents(box.home).values() if isinstance(data, bytes))
        # Claude Code notes the start of a call at once, and the conversation itself later.
        return any(text.encode() in re.sub(rb'\{"type":"call-started".*', b"", data) for data in stored)

    until(in_transcript)
    report = box.repo / ".git/orchestrate/sessions/job/workers/a/report.json"
    until(lambda: json.loads(report.read_text())["data"]["conversation"])


def waits_for(box, words, slug="a"):
    """Wait until a worker is waiting, with these words in its reason."""

    def is_waiting():
        entry = box.workers()[slug]
        return entry["state"] == "waiting" and words in entry["runtime"]["reason"]

    until(is_waiting, lambda: f"{slug} does not wait for {words!r}: {runtime(box, slug)}\n{screen(box, slug)}")


def change(settings, **values):
    write(settings, json.dumps(json.loads(settings.read_text()) | values))


def denials(box):
    return "\n".join(runtime(box)["policyEvents"])
