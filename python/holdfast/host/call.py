"""One call of user code, and its `ctx`."""

import contextlib
import contextvars
import inspect
import sys
import threading
from collections.abc import Awaitable, Callable
from functools import cached_property
from queue import SimpleQueue
from typing import Any

from ..errors import Cancelled, NotJson, ToolError, UnknownOutcome
from ..exports import Run
from ..outcome.failure import failure_of, text_of
from ..outcome.traffic import Traffic, current_traffic
from ..values.encode import to_json
from .channel import Channel, Message, TooLong
from .reports import Reports
from .workers import Report, Workers


class CallContext:
    """Holdfast is asked for each part when it is first read, since it notes whether a call read its key or state."""

    def __init__(self, ask: Callable[..., Any], reports: Reports) -> None:
        self._ask = ask
        self._reports = reports
        self._cancelled = threading.Event()
        self._updates: list[tuple[str, Callable[[Any], Any]]] = []

    @cached_property
    def key(self) -> str:
        return str(self._ask("key"))

    @cached_property
    def run_id(self) -> str:
        return str(self._ask("runId"))

    @cached_property
    def user(self) -> Any:
        return self._ask("user")

    @cached_property
    def decision(self) -> Any:
        return self._ask("decision")

    @cached_property
    def state(self) -> Any:
        return self._ask("state")

    @property
    def cancelled(self) -> bool:
        return self._cancelled.is_set()

    def update(self, key: str, change: Callable[[Any], Any]) -> None:
        self._updates.append((key, change))

    def secret(self, name: str) -> str:
        return str(self._ask("secret", name))

    def progress(self, value: Any) -> None:
        self._reports.add(value)

    def sleep(self, seconds: float) -> None:
        if self._cancelled.wait(seconds):
            raise Cancelled


class Call:
    def __init__(self, id: int, channel: Channel, workers: Workers, forget: Callable[[], object]) -> None:
        self._id = id
        self._channel = channel
        self._workers = workers
        self._forget = forget
        self._reports = Reports(lambda report: channel.send({"id": id, "ask": "progress", **report}))
        self._context = CallContext(self._ask, self._reports)
        self._traffic = Traffic()
        self._asking = threading.Lock()
        self._answers: SimpleQueue[Message] = SimpleQueue()
        self._ended = False
        self._cancel_task: Callable[[], object] | None = None

    def start(self, run: Run, args: dict[str, Any], variables: contextvars.Context) -> None:
        self._workers.run(lambda: variables.copy().run(self._run, run, args))

    def _run(self, run: Run, args: dict[str, Any]) -> Report:
        current_traffic.set(self._traffic)
        try:
            result = run(args, self._context)
            if inspect.isawaitable(result):
                loop = self._workers.loop()
                loop.call_soon_threadsafe(loop.create_task, self._await(result))
                return lambda: None
        except BaseException as error:
            return self._failed(error)
        return self._returned(result)

    async def _await(self, awaitable: Awaitable[Any]) -> None:
        task = sys.modules["asyncio"].current_task()
        self._cancel_task = lambda: task.get_loop().call_soon_threadsafe(task.cancel)
        if self._context.cancelled:
            task.cancel()
        try:
            report = self._returned(await awaitable)
        except BaseException as error:
            report = self._failed(error)
        report()

    def _returned(self, result: Any) -> Report:
        context = self._context
        try:
            reply = {"result": to_json(result)}
            if "state" in vars(context):
                reply["state"] = to_json(dict(context.state), "ctx.state")
        except BaseException as error:
            fault = str(error) if isinstance(error, NotJson) else f"result cannot be read: {text_of(error)}."
            return self._ending({"unusable": fault})
        if context._updates:
            reply["updates"] = list(dict.fromkeys(str(key) for key, _ in context._updates))
        return self._ending(reply)

    def _failed(self, error: BaseException) -> Report:
        try:
            failure = failure_of(error, self._traffic)
        except Exception:
            failure = failure_of(UnknownOutcome(f"It raised a {type(error).__name__} that cannot be read"), Traffic())
        return self._ending({"failure": failure})

    def _ending(self, reply: Message) -> Report:
        self._reports.end()
        with self._asking:
            self._ended = self._traffic.ended = True
        # Holdfast has yet to ask what the updates make of the state.
        if "updates" not in reply:
            self._forget()
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        return lambda: self._send(reply)

    def _send(self, reply: Message) -> None:
        try:
            self._channel.send({"id": self._id, **reply})
        except TooLong:
            self._forget()
            self._channel.send({"id": self._id, "unusable": "result is over 100 MB. Pass a reference to it."})

    def updated(self, values: dict[str, Any]) -> Message:
        """What the call's updates make of these state keys."""
        for key, change in self._context._updates:
            try:
                values[str(key)] = to_json(change(values[str(key)]), f"ctx.state.{key}")
            except BaseException as error:
                return {"key": str(key), "fault": text_of(error)}
        return {"values": values}

    def _ask(self, what: str, name: str | None = None) -> Any:
        with self._asking:
            if self._ended:
                raise RuntimeError("ctx cannot be used once its call has ended")
            self._channel.send({"id": self._id, "ask": what, "name": name})
            answer = self._answers.get()
        if "fault" in answer:
            raise ToolError(answer["fault"], code=answer["code"], permanent=answer["permanent"])
        return answer.get("value")

    def answer(self, answer: Message) -> None:
        self._answers.put(answer)

    def cancel(self) -> None:
        self._context._cancelled.set()
        if self._cancel_task:
            self._cancel_task()
