"""A limit for any call to Dask.

Its own time-outs leave gaps: a scheduler that accepts a connection and then says nothing holds
`Client(timeout=...)` and `wait_for_workers(timeout=...)` for ever.
"""

from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import TIMEOUT_MAX, Thread
from typing import TypeVar

T = TypeVar("T")


class NoAnswer(Exception):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"the cluster did not answer for {seconds:g} s")


def within(seconds: float, call: Callable[[], T]) -> T:
    """What the call gives or raises. One that is late is left to a thread that nothing joins."""
    answer: Future[T] = Future()

    def ask() -> None:
        try:
            answer.set_result(call())
        except BaseException as error:
            answer.set_exception(error)

    Thread(target=ask, daemon=True).start()
    if not wait([answer], min(seconds, TIMEOUT_MAX)).done:
        raise NoAnswer(seconds)
    return answer.result()
