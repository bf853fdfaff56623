"""A model server on loopback that follows a test's script, in the protocols of all four agent CLIs."""

import contextlib
import itertools
import json
import math
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support import until

# What every scripted reply costs. The input includes its cached part.
INPUT, CACHED, OUTPUT = 100, 40, 20


@dataclass
class Answer:
    text: str


@dataclass
class Call:
    """A tool by one CLI's own name for it."""

    name: str
    arguments: dict | str = field(default_factory=dict)


@dataclass
class Write:
    path: object  # absolute
    content: str = "written\n"


@dataclass
class Read:
    path: object


@dataclass
class Run:
    command: str
    escalate: bool = False  # ask Codex to run it outside its sandbox


@dataclass
class Error:
    status: int
    forever: bool = False
    details: dict = field(default_factory=dict)  # to add to the error's body
    headers: dict = field(default_factory=dict)


@dataclass
class Limit:
    """A subscription's usage limit, in the form of each maker's. It answers every request until it resets."""

    resets_at: float

    def as_error(self, render):
        left = math.ceil(self.resets_at - time.time())
        if render is _anthropic:
            facts = {"status": "rejected", "reset": int(self.resets_at), "representative-claim": "five_hour"}
            return Error(429, headers={f"anthropic-ratelimit-unified-{name}": fact for name, fact in facts.items()})
        if render is _responses:
            return Error(429, details={"type": "usage_limit_reached", "plan_type": "plus", "resets_at": self.resets_at})
        if render is _gemini:
            message = f"You exceeded your current quota. Please retry in {left}s."
            advice = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{left}s"}
            return Error(429, details={"status": "RESOURCE_EXHAUSTED", "message": message, "details": [advice]})
        return Error(429, headers={"retry-after": left})


@dataclass
class Hold:
    """Keep the request open until `release()`, and then take the step."""

    step: object = field(default_factory=lambda: Answer("Released."))
    arrived: threading.Event = field(default_factory=threading.Event)
    released: threading.Event = field(default_factory=threading.Event)

    def reached(self):
        until(self.arrived.is_set, "the model to be asked")

    def release(self):
        self.released.set()


@dataclass
class Request:
    path: str
    body: dict

    def __contains__(self, text):
        return json.dumps(text)[1:-1] in json.dumps(self.body)

    @property
    def tools(self):
        """The names of the tools on offer, except for Codex, which lists them elsewhere."""
        groups = (tool.get("functionDeclarations") or [tool] for tool in self.body.get("tools") or ())
        return {tool.get("function", tool).get("name") for group in groups for tool in group}


def _named(*events):
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


def _unnamed(*events):
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events)


def _anthropic(step, number, body):
    match step:
        case Write(path, content):
            step = Call("Write", {"file_path": str(path), "content": content})
        case Read(path):
            step = Call("Read", {"file_path": str(path)})
        case Run(command):
            step = Call("Bash", {"command": command})
    if isinstance(step, Answer):
        block, delta, stop = {"type": "text", "text": ""}, {"type": "text_delta", "text": step.text}, "end_turn"
    else:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": step.name, "input": {}}
        delta, stop = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}, "tool_use"
    usage = {"input_tokens": INPUT - CACHED, "cache_read_input_tokens": CACHED, "cache_creation_input_tokens": 0}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": body["model"], "content": []}
    return _named(
        {"type": "message_start", "message": {**message, "usage": {**usage, "output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": OUTPUT}},
        {"type": "message_stop"},
    )


def _responses(step, number, body):
    match step:
        case Write(path, content):
            lines = "".join(f"+{line}\n" for line in content.splitlines())
            step = Call("apply_patch", f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n")
        case Read(path):
            step = Call("exec_command", {"cmd": f"cat '{path}'"})
        case Run(command, escalate):
            extra = {"sandbox_permissions": "require_escalated", "justification": "It is needed."} if escalate else {}
            step = Call("exec_command", {"cmd": command, **extra})
    match step:
        case Answer(text):
            content = [{"type": "output_text", "text": text}]
            item = {"type": "message", "role": "assistant", "id": f"msg_{number}", "content": content}
        case Call(name, str(text)):
            item = {"type": "custom_tool_call", "call_id": f"call_{number}", "name": name, "input": text}
        case Call(name, given):
            item = {"type": "function_call", "call_id": f"call_{number}", "name": name, "arguments": json.dumps(given)}
    usage = {
        "input_tokens": INPUT,
        "input_tokens_details": {"cached_tokens": CACHED},
        "output_tokens": OUTPUT,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": INPUT + OUTPUT,
    }
    return _named(
        {"type": "response.created", "response": {"id": f"resp_{number}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}},
    )


def _gemini_reply(step):
    match step:
        case Write(path, content):
            step = Call("write_file", {"file_path": str(path), "content": content})
        case Read(path):
            step = Call("read_file", {"file_path": str(path)})
        case Run(command):
            step = Call("run_shell_command", {"command": command})
    if isinstance(step, Answer):
        part = {"text": step.text}
    else:
        part = {"functionCall": {"name": step.name, "args": step.arguments}}
    return {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": INPUT,
            "cachedContentTokenCount": CACHED,
            "candidatesTokenCount": OUTPUT,
            "totalTokenCount": INPUT + OUTPUT,
        },
    }


def _gemini(step, number, body):
    return _unnamed(_gemini_reply(step))


def _chat(step, number, body):
    match step:
        case Write(path, content):
            step = Call("write", {"filePath": str(path), "content": content})
        case Read(path):
            step = Call("read", {"filePath": str(path)})
        case Run(command):
            step = Call("bash", {"command": command, "description": "Run it"})
    if isinstance(step, Answer):
        delta, stop = {"content": step.text}, "stop"
    else:
        function = {"name": step.name, "arguments": json.dumps(step.arguments)}
        call = {"index": 0, "id": f"call_{number}", "type": "function", "function": function}
        delta, stop = {"tool_calls": [call]}, "tool_calls"
    usage = {
        "prompt_tokens": INPUT,
        "prompt_tokens_details": {"cached_tokens": CACHED},
        "completion_tokens": OUTPUT,
        "total_tokens": INPUT + OUTPUT,
    }
    chunk = {"id": f"chat_{number}", "object": "chat.completion.chunk", "model": body["model"]}
    chunks = _unnamed(
        {**chunk, "choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]},
        {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": stop}], "usage": usage},
    )
    return chunks + "data: [DONE]\n\n"


_PROTOCOLS = {
    "/v1/messages": _anthropic,
    "/v1/responses": _responses,
    ":streamGenerateContent": _gemini,
    "/v1/chat/completions": _chat,
}
# One answer that satisfies every request for a title, a route or the next speaker.
_ASIDE = json.dumps(
    {
        "title": "Scripted",
        "reasoning": "",
        "model_choice": "pro",
        "complexity_reasoning": "",
        "complexity_score": 90,
        "next_speaker": "user",
    }
)
_ERRORS = {401: "authentication_error", 429: "rate_limit_error", 529: "overloaded_error"}


def _is_aside(request):
    """Such a request has an output schema, or no tools."""
    if request.path.endswith("/responses"):
        return bool((request.body.get("text") or {}).get("format"))
    return not request.tools


class Model(ThreadingHTTPServer):
    """`requests` are those that took a step, `asides` those for titles and the like, `strays` all the rest."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.asides, self.strays = [], [], []
        self.numbers = itertools.count(1)
        self._steps, self._holds, self._lock = [], [], threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def script(self, *steps, when=""):
        """Add steps, one for each request that holds the text `when`."""
        with self._lock:
            self._steps += [(when, step) for step in steps]
            self._holds += [step for step in steps if isinstance(step, Hold)]

    def clear(self):
        with self._lock:
            self._steps.clear()

    def next_step(self, request):
        with self._lock:
            self.requests.append(request)
            self._steps = [
                (when, s) for when, s in self._steps if not isinstance(s, Limit) or s.resets_at > time.time()
            ]
            for index, (when, step) in enumerate(self._steps):
                if when in request:
                    if not isinstance(step, Limit) and not (isinstance(step, Error) and step.forever):
                        del self._steps[index]
                    return step
        return Error(400)

    def close(self):
        for hold in self._holds:
            hold.release()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle(self):
        with contextlib.suppress(ConnectionError):  # tests kill CLIs in mid-request
            super().handle()

    def log_message(self, *_):
        pass

    def _send(self, status, text, kind="application/json", headers=None):
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, str(value))
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(text.encode())

    def _stray(self):
        self.server.strays.append(f"{self.command} {self.path}")
        self._send(404, "")

    do_CONNECT = do_GET = do_HEAD = do_PUT = _stray

    def do_POST(self):
        raw, path = self.rfile.read(int(self.headers.get("Content-Length", 0))), self.path.partition("?")[0]
        render = next((render for end, render in _PROTOCOLS.items() if path.endswith(end)), None)
        if not path.startswith("/") or not (render or path.endswith(":generateContent")):
            return self._stray()
        request, step = Request(path, json.loads(raw)), Answer(_ASIDE)
        if render and not _is_aside(request):
            step = self.server.next_step(request)
        else:
            self.server.asides.append(request)
        if isinstance(step, Hold):
            step.arrived.set()
            step.released.wait()
            step = step.step
        if isinstance(step, Limit):
            step = step.as_error(render)
        if isinstance(step, Error):
            kind, message = _ERRORS.get(step.status, "api_error"), f"scripted {step.status}"
            error = {"type": kind, "code": step.status if render is _gemini else kind, "message": message}
            return self._send(
                step.status, json.dumps({"type": "error", "error": error | step.details}), headers=step.headers
            )
        if render is None:
            return self._send(200, json.dumps(_gemini_reply(step)))
        return self._send(200, render(step, next(self.server.numbers), request.body), "text/event-stream")
