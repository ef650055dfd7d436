"""Gives Schemathesis real ids and callers. A made-up id gets no further than a 404."""

import base64
import functools
import hmac
import itertools
import json
import os
import random
import time
from urllib.parse import quote

import requests
import schemathesis

WORLD = json.loads(os.environ["WORLD"])
choices = random.Random(WORLD["seed"])
admin = requests.Session()
admin.headers["Authorization"] = f"Bearer {WORLD['admin']}"
calls = {}
# In turns, so that among any four questions there is one that the admin may answer.
asking = itertools.cycle(WORLD["asking"])


def start(workflows):
    """A new run each time, since the fuzzer answers, cancels and erases those that it is given."""
    name = choices.choice(workflows)
    body = {"inputs": WORLD["inputs"][name], "labels": {"customer": "acme"}, "session": f"s{choices.random()}"}
    reply = admin.post(f"{WORLD['url']}/v1/workflows/{name}/runs?wait=true", json=body, timeout=60)
    reply.raise_for_status()
    return reply.json()


def run():
    return start(list(WORLD["inputs"]))["id"]


@functools.cache
def kept_run(name):
    """For requests that only read."""
    return start([name])["id"]


def question():
    return start([next(asking)])["questions"][0]["id"]


def link(**grant):
    def encode(data):
        return base64.urlsafe_b64encode(data).decode().rstrip("=")

    payload = encode(json.dumps({**grant, "until": int(time.time() + 600) * 1000}).encode())
    return f"{payload}.{encode(hmac.digest(WORLD['signingKey'].encode(), payload.encode(), 'sha256'))}"


@functools.cache
def run_with_file():
    """It also gives the chat "kept" a message."""
    pdf = base64.b64encode(b"%PDF-1.4\n%%EOF\n").decode()
    file = {"type": "file", "mediaType": "application/pdf", "filename": "a.pdf", "url": f"data:application/pdf;base64,{pdf}"}
    body = {"id": "kept", "messages": [{**MESSAGE, "parts": [*MESSAGE["parts"], file]}]}
    admin.post(f"{WORLD['url']}/v1/chats/support", json=body, timeout=60).raise_for_status()
    return admin.get(f"{WORLD['url']}/v1/runs?limit=1", timeout=60).json()[0]["id"]


# Of those that a path begins with, the last has its way.
PATHS = {
    "/v1/runs/{id}": lambda: {"id": run()},
    "/v1/runs/{id}/files/": lambda: {"id": run_with_file(), "index": 0},
    "/v1/evals/{id}": lambda: {"id": admin.get(f"{WORLD['url']}/v1/evals", timeout=60).json()[0]["id"]},
    "/v1/questions/{id}": lambda: {"id": question()},
    "/v1/workflows/{name}": lambda: {"name": choices.choice(list(WORLD["inputs"]))},
    "/v1/chats/{name}": lambda: {"name": "support"},
    "/v1/chats/{name}/{id}": lambda: run_with_file() and {"id": "kept"},
    "/v1/models/{name}": lambda: {"name": "support"},
    "/v1/signals/{correlation}": lambda: {"correlation": start(["parcel"])["questions"][0]["correlation"]},
    "/signed/hooks/": lambda: {"workflow": "hooked", "trigger": "order"},
    "/signed/approvals/": lambda: {"token": link(to="answer", question=question(), by="dana")},
    "/signed/callbacks/": lambda: {"token": link(to="signal", correlation="parcel")},
}

MESSAGE = {"id": "m", "role": "user", "parts": [{"type": "text", "text": "refund me"}]}
# What a body needs to be taken, which its schema cannot say.
BODIES = {
    "startRun": lambda case: {"inputs": WORLD["inputs"].get(case.path_parameters["name"], {})},
    "answerQuestion": lambda _: {"action": "approve"},
    "answerLinkedQuestion": lambda _: {"action": "approve"},
    "steerRun": lambda _: {"text": "Be brief."},
    "sendSignal": lambda _: {"action": "approve"},
    "erase": lambda _: {"id": run(), "cancel": True},
    "resumeRuns": lambda _: {"workflow": "broken"},
    "cancelRuns": lambda _: {"workflow": "refund"},
    "createChatCompletion": lambda _: {"model": "support", "messages": [{"role": "user", "content": "refund me"}]},
    "chat": lambda _: {"id": f"c{choices.random()}", "messages": [MESSAGE]},
    "mcp": lambda _: {"jsonrpc": "2.0", "id": 1, "method": "tools/list"},
}


# What stores and parsers trip on, and a short search seldom draws.
TEXTS = ["a\x00b", "__proto__", "constructor", "x" * 9000, "9" * 30, "9" * 30 + "d", "+275760-09-13", "${a}", "k=\x00", ""]
NUMBERS = [2**31, 2**53 - 1, 10**30, -1, 1e308]


def spoiled(value, texts):
    """The same value, with one leaf or key made awkward."""
    if isinstance(value, dict) and value:
        key = choices.choice(list(value))
        if choices.random() < 0.1:
            return {**value, choices.choice(texts): value[key]}
        return {**value, key: spoiled(value[key], texts)}
    if isinstance(value, list) and value:
        return [*value[:-1], spoiled(value[-1], texts)]
    if isinstance(value, str):
        return choices.choice(texts)
    return choices.choice(NUMBERS) if type(value) in (int, float) else value


def id_of(case):
    return case.operation.definition.raw["operationId"]


@schemathesis.hook
def before_call(context, case, kwargs):
    count = calls[id_of(case)] = calls.get(id_of(case), 0) + 1
    # The first calls of an operation are plain ones, so that each is known to get through.
    plain = count <= 4
    token = WORLD["admin"] if plain or choices.random() < 0.7 else choices.choice(WORLD["others"])
    case.headers = {"Authorization": f"Bearer {token}", "Accept": "application/json, text/event-stream"}
    for prefix, make in PATHS.items():
        if case.path.startswith(prefix) and (plain or choices.random() < 0.8):
            reads = case.method.upper() == "GET" and prefix == "/v1/runs/{id}"
            real = {"id": kept_run(choices.choice(list(WORLD["inputs"])))} if reads else make()
            case.path_parameters = {**case.path_parameters, **real}
    needed = BODIES.get(id_of(case))
    if plain:
        case.query = {}
        if case.media_type:
            case.body = needed(case) if needed else {}
    elif needed and isinstance(case.body, dict):
        case.body = {**case.body, **{key: value for key, value in needed(case).items() if choices.random() < 0.7}}
    if not plain and choices.random() < 0.6:
        if isinstance(case.body, dict) and case.body:
            case.body = spoiled(case.body, TEXTS)
        elif case.query:
            case.query = spoiled(dict(case.query), TEXTS)
        elif case.path_parameters:
            case.path_parameters = spoiled(dict(case.path_parameters), [quote(text) for text in TEXTS if text])
    if id_of(case) == "streamEvents":
        # The stream of a run that waits would never end.
        case.query = {**(case.query or {}), "follow": "false"}


@schemathesis.hook
def after_call(context, case, response):
    with open("replies", "a") as replies:
        replies.write(f"{id_of(case)} {response.status_code}\n")
