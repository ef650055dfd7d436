"""Lines of JSON to and from Holdfast, on descriptors that user code does not know of."""

import io
import json
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any

Message = dict[str, Any]

#: Holdfast skips all that comes before this, which the interpreter's start-up may have printed.
_READY = b"\nholdfast is ready\n"
_LONGEST = 100_000_000


class TooLong(Exception):
    """Holdfast would end the process over such a line, and with it every other call."""


class Channel:
    """Takes over the standard streams. From then on, input is empty and output goes to standard error.

    That is done to the descriptors, so it holds for C code and child processes too.
    """

    def __init__(self) -> None:
        self._input, self._output = os.dup(0), os.dup(1)
        self._lock = threading.Lock()
        self._nothing = os.open(os.devnull, os.O_RDWR)
        os.dup2(self._nothing, 0)
        os.dup2(2, 1)
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._disconnect)
        self._write(_READY)

    def _disconnect(self) -> None:
        """A forked copy of this process must not answer for it."""
        self._lock = threading.Lock()
        for descriptor in (self._input, self._output):
            os.dup2(self._nothing, descriptor, inheritable=False)

    def __iter__(self) -> Iterator[Message]:
        with open(self._input, "rb", closefd=False) as lines:
            for line in lines:
                yield json.loads(line)

    def send(self, message: Message) -> None:
        line = json.dumps(message, separators=(",", ":"), allow_nan=False)
        if len(line) > _LONGEST and ("result" in message or "ask" in message):
            raise TooLong
        self._write(line.encode() + b"\n")

    def _write(self, data: bytes) -> None:
        rest = memoryview(data)
        with self._lock:
            while rest:
                rest = rest[os.write(self._output, rest) :]
