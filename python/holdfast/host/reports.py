"""A call's `ctx.progress`."""

import threading
from collections.abc import Callable
from typing import Any

from ..errors import NotJson
from ..values.encode import to_json
from .channel import Message, TooLong

#: Holdfast stores this many of a call's first reports, however fast they come.
_UNTHINNED = 10
#: In seconds. Holdfast thins the later ones further, so this only spares the pipe.
_GAP = 0.05


class Reports:
    """One that comes too soon waits, and a newer one takes its place."""

    def __init__(self, send: Callable[[Message], None]) -> None:
        self._send = send
        self._lock = threading.Lock()
        self._waiting: Message | None = None
        self._timer: threading.Timer | None = None
        self._sent = 0
        self._ended = False

    def add(self, value: Any) -> None:
        try:
            report = {"value": to_json(value, "the report")}
        except Exception as error:
            cause = str(error) if isinstance(error, NotJson) else f"to read it raised a {type(error).__name__}."
            self._send({"unfit": cause})
            return
        with self._lock:
            self._waiting = report
            if self._timer is None:
                self._flush()

    def end(self) -> None:
        with self._lock:
            if self._timer:
                self._timer.cancel()
            self._flush(last=True)

    def _due(self) -> None:
        with self._lock:
            self._flush()

    def _flush(self, last: bool = False) -> None:
        report, self._waiting, self._timer = self._waiting, None, None
        if report and not self._ended:
            try:
                self._send(report)
            except TooLong:
                self._send({"unfit": "the report is over 100 MB."})
            self._sent += 1
            if self._sent >= _UNTHINNED and not last:
                self._timer = threading.Timer(_GAP, self._due)
                self._timer.daemon = True
                self._timer.start()
        self._ended |= last
