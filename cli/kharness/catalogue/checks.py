"""The checks and warnings that a case can turn off with `checks`, and the format versions."""

from typing import Literal, get_args

FORMAT_VERSION = 2
UPGRADE = "'version: 2' makes this a failure"

Check = Literal[
    # Harsh patterns: all of them, or one family
    "harsh",
    "zeros",
    "top",
    "bottom",
    "round",
    "small",
    "dominant",
    "spike",
    "dip",
    "ramp",
    "tiny",
    "large",
    "far-negative",
    "offset",
    "huge",
    "masked",
    "nan",
    # Memory
    "old-contents",
    "lanes",
    "gaps",
    "races",
    "barriers",
    # Warnings alone
    "constant",
    "idle",
    "limit",
    "arguments",
    "bindings",
    "guards",
]
CHECKS: tuple[str, ...] = get_args(Check)


def opt_out(check: str) -> str:
    return f"checks: {{{check}: false}}"


def warning(text: str, check: str) -> str:
    return f"{text} (silence it with '{opt_out(check)}')"
