"""Serves Holdfast's requests until its end of the channel closes."""

import faulthandler
import sys
import threading
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue
from typing import Any

from ..errors import Invalid
from ..outcome.clients import watch_clients
from ..values.encode import to_json
from . import project
from .call import Call
from .channel import Channel, Message
from .loading import Loaded
from .request import Request
from .workers import Workers


class Server:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._workers = Workers()
        self._loaded = Loaded()
        self._calls: dict[int, Call] = {}
        self._loads: SimpleQueue[Message | None] = SimpleQueue()

    def run(self) -> None:
        """Imports run on the main thread, since some set signal handlers. No user code runs on the one that reads."""
        threading.Thread(target=self._read, name="holdfast channel", daemon=True).start()
        for message in iter(self._loads.get, None):
            request = Request(message["source"], message["path"], message["options"], message["allowScripts"])
            export = self._loaded.load(message["adapter"], request, message["handle"])
            self._channel.send({"id": message["id"], "export": export, "files": list(set(project.imported))})

    def _read(self) -> None:
        try:
            for message in self._channel:
                self._take(message)
        finally:
            self._loads.put(None)

    def _take(self, message: Message) -> None:
        id: int = message["id"]
        call = self._calls.get(int(message.get("call", id)))
        match message["do"]:
            case "load":
                self._loads.put(message)
            case "call":
                call = self._calls[id] = Call(id, self._channel, self._workers, partial(self._calls.pop, id, None))
                call.start(partial(self._invoke, message["handle"]), message["args"], self._loaded.variables)
            case "validate":
                self._reply(id, partial(self._validate, message["handle"], message["value"], message["keep"]))
            case "update" if call:
                self._reply(id, partial(call.updated, message["values"]))
            case "answer" if call:
                call.answer(message)
            case "cancel" if call:
                call.cancel()
            case "forget":
                self._calls.pop(id, None)

    def _invoke(self, handle: str, *args: Any) -> Any:
        function = self._loaded.functions.get(handle)
        if function is None:
            raise LookupError("the function has gone from its module")
        return function(*args)

    def _validate(self, handle: str, value: Any, keep: bool) -> Message:
        try:
            loaded = self._invoke(handle, value)
            return {"value": to_json(loaded, "It") if keep else None}
        except BaseException as error:
            invalid = Invalid.of(error) if isinstance(error, Exception) else Invalid(repr(error))
            return {"issues": [{"path": list(trail), "message": message} for trail, message in invalid.issues]}

    def _reply(self, id: int, work: Callable[[], Message]) -> None:
        self._workers.run(lambda: partial(self._channel.send, {"id": id, **work()}))


def serve() -> None:
    channel = Channel()
    # A crash in C code then names the line that it happened in.
    faulthandler.enable()
    project.use_roots(sys.argv[1:])
    # User code that parses its command line must not find the host's.
    del sys.argv[1:]
    watch_clients()
    Server(channel).run()
