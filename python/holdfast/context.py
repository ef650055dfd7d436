"""The type of `ctx`."""

from collections.abc import Callable
from typing import Any, Protocol


class Context(Protocol):
    """What a function gets if it has a parameter named `ctx`. Nothing in it is awaited."""

    @property
    def key(self) -> str:
        """The run's id and the call's path. It is the same on every attempt, so use it as an idempotency key."""

    @property
    def run_id(self) -> str: ...

    @property
    def user(self) -> str | None: ...

    @property
    def decision(self) -> dict[str, Any] | None:
        """For a tool whose `wait` has `decides`: the answer, whatever it was. None if nobody had to be asked."""

    @property
    def state(self) -> dict[str, Any]:
        """A copy of the workflow's state. Keys that the call changes commit with its result."""

    @property
    def cancelled(self) -> bool:
        """The call has timed out, or its run is cancelled. An async function's task is cancelled too."""

    def update(self, key: str, change: Callable[[Any], Any]) -> None:
        """Changes a state key from the value that it has when the result commits, so concurrent calls all count.

        `change` may be called more than once, so it must do nothing but give the new value.
        """

    def secret(self, name: str) -> str:
        """A secret's value for the run's user. It is masked in all that the call returns or raises."""

    def progress(self, value: Any) -> None:
        """Tells whoever watches the run how the call is going. Frequent reports are thinned, and the last is kept."""

    def sleep(self, seconds: float) -> None:
        """Like `time.sleep`, but raises `Cancelled` as soon as the call is cancelled."""
