"""A test harness for GPU compute kernels. The names here are its Python API.

They load on first use: every worker process and every pytest session imports this package.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kharness.api import (
        Exit,
        Finding,
        InputError,
        Kind,
        Place,
        Result,
        Run,
        Status,
        describe,
        read_results,
        render,
        run,
        variant_ids,
    )
else:  # hidden from type checkers, which would accept any name

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'kharness' has no attribute '{name}'")
        from kharness import api

        return getattr(api, name)

    def __dir__() -> list[str]:
        return list(__all__)


__all__ = [
    "Exit",
    "Finding",
    "InputError",
    "Kind",
    "Place",
    "Result",
    "Run",
    "Status",
    "describe",
    "read_results",
    "render",
    "run",
    "variant_ids",
]
