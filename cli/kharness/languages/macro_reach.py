"""What macros may expand to, whichever definitions hold. Every answer errs towards yes."""

from collections.abc import Container, Iterable, Mapping

from kharness.languages.lexer import Words, words_of


def can_paste(name: str, words: Container[str]) -> bool:
    """Whether `##` could make the name out of several of the words, and any numbers."""
    ends = [0]
    for end in range(1, len(name) + 1):
        pieces = (name[start:end] for start in ends if end - start < len(name))
        if any(piece in words or piece.isdigit() for piece in pieces):
            ends.append(end)
    return ends[-1] == len(name)


def macro_words(bodies: Mapping[str, str], known: Container[str]) -> dict[str, Words]:
    """The words of each macro. `##` counts as a macro too, for all that it could name."""
    macros: dict[str, Words] = {name: words_of(body) for name, body in bodies.items()}
    if "##" in known:
        macros["##"] = [name for name in bodies if can_paste(name, known)]
    return macros


def leading_to(sought: Iterable[str], macros: Mapping[str, Words]) -> set[str]:
    """The words sought, and the macros whose expansion may pass through one."""
    found = set(sought)
    while new := {name for name in macros.keys() - found if not found.isdisjoint(macros[name])}:
        found |= new
    return found


def passed_through(words: Words, macros: Mapping[str, Words]) -> set[str]:
    """The words, and all that expanding them may meet. Only those can be pasted together."""
    found, new = set[str](), set(words)
    while new:
        found |= new
        new = {word for name in new - {"##"} for word in macros.get(name, ())}
        if "##" in found:
            new |= {name for name in macros if can_paste(name, found)}
        new -= found
    return found
