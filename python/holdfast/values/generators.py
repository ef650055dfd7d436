"""A function with `yield` reports what it yields. Its result is what it returns, or else the last of those."""

from collections.abc import AsyncGenerator, Generator
from contextlib import aclosing, closing
from typing import Any

from ..context import Context
from ..errors import Cancelled


def result_of(generator: Generator[Any, Any, Any], context: Context) -> Any:
    last = None
    with closing(generator):
        while not context.cancelled:
            try:
                last = next(generator)
            except StopIteration as stop:
                return last if stop.value is None else stop.value
            context.progress(last)
    raise Cancelled


async def async_result_of(generator: AsyncGenerator[Any, Any], context: Context) -> Any:
    last = None
    async with aclosing(generator):
        async for last in generator:
            # One that awaits nothing would never hear that its task is cancelled.
            if context.cancelled:
                raise Cancelled
            context.progress(last)
    return last
