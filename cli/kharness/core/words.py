"""Counts and lists as messages spell them."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def first_few(items: Sequence[str], most: int, separator: str = ", ") -> str:
    listed = separator.join(items[:most])
    return f"{listed} and {len(items) - most} more" if len(items) > most else listed
