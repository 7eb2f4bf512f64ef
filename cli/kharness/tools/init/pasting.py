"""Finds undefined macros inside the words that `##` has made, and the values that would do."""

import re
from collections.abc import Collection, Iterator, Mapping


def pasted_into(word: str, names: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each name in a word, with a pattern for the word that captures the name's value."""
    found: list[str] = []
    for name in (name for name in names if name in word):
        edge = "[A-Z]" if name.isupper() else "(?!)"
        word, count = re.subn(f"(?<!{edge}){name}(?!{edge})", chr(len(found)), word)
        if count:
            found.append(name)
    for number, name in enumerate(found):
        pattern = word.replace(chr(number), r"(\w+)", 1)
        yield name, "".join(r"\w+" if ord(one) < len(found) else one for one in pattern)


def stems_of(bodies: Mapping[str, str]) -> list[str]:
    """The beginnings to which the source pastes an ending, to name one of its own macros."""
    pasted = set(re.findall(r"\b(\w+_)\s*##", " ".join(bodies.values())))
    found = (stem for stem in pasted if any(name.startswith(stem) for name in bodies))
    return sorted(found, key=longest_first)


def after_a_stem(word: str, stems: Collection[str]) -> Iterator[tuple[str, str]]:
    """An ending that names no macro stayed as it was because it is undefined itself."""
    stem = next((stem for stem in stems if word.startswith(stem)), None)
    if stem and re.fullmatch(r"[a-z]\w*[A-Z]\w*", word[len(stem) :]):
        yield word[len(stem) :], stem + r"(\w+)"


def completions(pattern: str, known: Mapping[str, str]) -> list[str]:
    """Those with the shortest body first. A macro that only passes the work on is none."""
    prefix = pattern.partition("(")[0].partition("\\")[0]
    matches = filter(None, (re.fullmatch(pattern, name) for name in known))
    final = [one for one in matches if not prefix or f"{prefix}##" not in known[one[0]]]
    return list(dict.fromkeys(one[1] for one in sorted(final, key=lambda m: len(known[m[0]]))))


def longest_first(name: str) -> tuple[int, str]:
    return -len(name), name
