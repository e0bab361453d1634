"""A loopback server that speaks Gemini's and OpenAI's APIs, and plays what a test tells it to."""

import base64
import io
import json
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from PIL import Image

SCORES = {"faithfulness": 0.82, "readability": 0.75, "conciseness": 0.88, "aesthetics": 0.71}
KEY = "sk-test-0123456789abcdef"
KEY_VARIABLES = {"gemini": "GEMINI_API_KEY", "openai": "OPENAI_API_KEY"}


@dataclass
class Call:
    """One request, in the terms that the two APIs share."""

    path: str
    headers: dict
    body: dict
    at: float = field(default_factory=time.monotonic)

    @property
    def is_gemini(self):
        return "contents" in self.body

    @property
    def parts(self):
        return self.body["contents"][0]["parts"] if self.is_gemini else self.body["messages"][0]["content"]

    @property
    def text(self):
        return "".join(part.get("text", "") for part in self.parts)

    @property
    def images(self):
        files = [part for part in self.parts if "text" not in part]
        data = [part["inlineData"]["data"] if self.is_gemini else part["image_url"]["url"] for part in files]
        return [Image.open(io.BytesIO(base64.urlsafe_b64decode(text.split(",")[-1]))) for text in data]

    @property
    def dimension(self):
        return next(name for name in SCORES if name in self.parts[-1]["text"])


@dataclass
class Says:
    text: str
    ending: str = "stop"
    version: str = "judge-001"

    def body(self, call):
        if not call.is_gemini:
            message = {"role": "assistant", "content": self.text}
            choice = {"index": 0, "message": message, "finish_reason": self.ending}
            usage = {"prompt_tokens": 100, "completion_tokens": 10}
            return {"model": self.version, "choices": [choice], "usage": usage}
        ending = {"stop": "STOP", "length": "MAX_TOKENS", "content_filter": "SAFETY"}[self.ending]
        candidate = {"content": {"role": "model", "parts": [{"text": self.text}]}, "finishReason": ending}
        usage = {"promptTokenCount": 100, "candidatesTokenCount": 6, "thoughtsTokenCount": 4}
        return {"modelVersion": self.version, "candidates": [candidate], "usageMetadata": usage}


@dataclass
class Raw:
    status: int
    content: object = field(default_factory=lambda: {"error": {"message": "played by the test"}})
    headers: dict = field(default_factory=dict)


HANG, DRIP, DROP = "send nothing", "send a space now and then", "close the connection"


def scored(value, **more):
    return Says(json.dumps({"reasoning": "It is [bold]so[/bold].", "score": value}), **more)


def chose(word):
    return Says(json.dumps({"reasoning": "It is so.", "verdict": word}))


class JudgeServer(ThreadingHTTPServer):
    """`play(call)` decides each reply. Where it returns None, the reply is the dimension's entry in SCORES."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.calls = []
        self.play = lambda call: None
        self.closing = threading.Event()

    def play_first(self, *replies, dimension="readability"):
        """These replies to one dimension's questions, and then good ones."""
        script = list(replies)
        self.play = lambda call: script.pop(0) if script and call.dimension == dimension else None

    def play_always(self, reply, dimension="readability"):
        self.play = lambda call: reply if dimension in (None, call.dimension) else None

    def calls_about(self, dimension):
        return [call for call in self.calls if call.dimension == dimension]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        with suppress(OSError, json.JSONDecodeError):  # The client has given up.
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            call = Call(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
            self.server.calls.append(call)
            self._reply(call, self.server.play(call) or scored(SCORES[call.dimension]))

    def _reply(self, call, reply):
        if reply == HANG:
            self.server.closing.wait()
        elif reply == DRIP:
            self._start(200, {})
            while not self.server.closing.wait(0.05):
                self.wfile.write(b" ")
        elif reply != DROP:
            raw = Raw(200, reply.body(call)) if isinstance(reply, Says) else reply
            content = (raw.content if isinstance(raw.content, str) else json.dumps(raw.content)).encode()
            self._start(raw.status, {"Content-Length": len(content), **raw.headers})
            self.wfile.write(content)

    def _start(self, status, headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@contextmanager
def serving():
    with JudgeServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


@pytest.fixture
def server(monkeypatch):
    """With no key in the environment, and with both SDKs' default hosts replaced by this server."""
    for variable in (*KEY_VARIABLES.values(), "GOOGLE_API_KEY"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr("vlbench.engine.asking.FIRST_PAUSE", 0.001)
    with serving() as running:
        monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", running.url)
        monkeypatch.setenv("OPENAI_BASE_URL", running.url)
        yield running
