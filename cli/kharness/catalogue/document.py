"""YAML as plain values, with the line of each.

Scalars follow YAML 1.2, less its surprises: only `true` and `false` are booleans, `010` stays
text, and mapping keys are always text.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

import yaml

from kharness.core.budget import DEEPEST, bounded, spend
from kharness.core.errors import InputError, Place, shown
from kharness.core.files import read_bounded
from kharness.core.limits import Limit

KeyPath = tuple[str | int, ...]

_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,99}|0x[0-9a-fA-F]{1,99})")
_FLOAT = re.compile(r"[-+]?(([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)")
_NOT_FINITE = re.compile(r"[-+]?\.inf|\.nan", re.IGNORECASE)
_QUOTE_HINT = "; inside [...] or {...}, quote any value that holds a bracket, brace or comma"


@dataclass
class Document:
    file: str
    data: Any = None
    lines: dict[KeyPath, int] = field(default_factory=dict)
    path: Path = Path()
    """Absolute, and with its links kept: the paths in a linked file start beside the link."""
    base: "Document | None" = None
    """The file that it extends."""

    @property
    def folder(self) -> Path:
        return self.path.parent

    @property
    def chain(self) -> list["Document"]:
        """Itself, then its bases from the nearest."""
        chain = [self]
        while base := chain[-1].base:
            chain.append(base)
        return chain

    def place(self, path: KeyPath, *scopes: KeyPath) -> Place:
        holder, keys = self.find(path, *scopes)
        return Place(holder.file, holder.lines.get(keys, 1))

    def find(self, path: KeyPath, *scopes: KeyPath) -> tuple["Document", KeyPath]:
        """The file and the keys where `path`, or the most of it, is written.

        It is looked up under each of `scopes`, in the order in which their values override.
        """
        found: tuple[Document, KeyPath] = self, ()
        longest = -1
        for holder, scope in self._layers(scopes or ((),)):
            keys, value = scope, reduce(getitem, scope, holder.data)
            for key in path:
                if (*keys, key) not in holder.lines:
                    break
                keys, value = (*keys, key), value[key]
            if len(keys) - len(scope) > longest:
                found, longest = (holder, keys), len(keys) - len(scope)
            if not isinstance(value, dict):  # it replaces all that the defaults have there
                break
        return found

    def _layers(self, scopes: tuple[KeyPath, ...]) -> Iterator[tuple["Document", KeyPath]]:
        """The tops of all the files merge. A case or a stage is in a list, so in one file."""
        for scope in scopes:
            holders = [one for one in self.chain if not scope or scope in one.lines]
            yield from ((one, scope) for one in (holders[:1] if scope else holders))


class _Loader(yaml.BaseLoader):
    def get_event(self) -> Any:
        spend(25 + self.flow_level)  # the scanner looks at every open bracket for each token
        return super().get_event()  # type: ignore[no-untyped-call]


def read_document(path: Path) -> Document:
    file = shown(path)
    try:
        content = read_bounded(path, may_be_pipe=True)
        text = re.sub(r"\r\n?", "\n", content.decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read: {error.strerror}", Place(file)) from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError("this is not UTF-8 text; save it as UTF-8", Place(file, line)) from None
    return replace(parse_document(text, file), path=path.absolute())


def parse_document(text: str, file: str) -> Document:
    document = Document(file)
    try:
        with bounded(Place(file, 1)):
            spend(len(text) // 2)
            if (root := yaml.compose(text, _Loader)) is not None:
                size = _expanded_size(root, {}, file)
                Limit.MAX_YAML_NODES.enforce(size, "aliases expand to {} values")
                document.data = _convert(root, (), document)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        cause = ", ".join(filter(None, (error.context, error.problem)))
        cause += _QUOTE_HINT if "flow" in cause else ""
        cause += "; indent with spaces, not tabs" if "'\\t'" in cause else ""
        cause += "; the file has non-breaking spaces, so retype them" if "\xa0" in text else ""
        raise InputError(f"bad YAML: {cause}", Place(file, mark.line + 1 if mark else 1)) from None
    except yaml.reader.ReaderError as error:
        place = Place(file, text.count("\n", 0, error.position) + 1)
        raise InputError(f"control character U+{error.character:04X} in the text", place) from None
    except RecursionError:
        raise InputError("values are nested too deeply", Place(file, 1)) from None
    return document


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def _expanded_size(node: yaml.Node, sizes: dict[int, int], file: str) -> int:
    if isinstance(node, yaml.ScalarNode):
        return 1
    if id(node) not in sizes:
        sizes[id(node)] = 0
        is_list = isinstance(node, yaml.SequenceNode)
        children = node.value if is_list else [value for _, value in node.value]
        sizes[id(node)] = 1 + sum(_expanded_size(child, sizes, file) for child in children)
    if not sizes[id(node)]:
        raise InputError("an alias refers to the value that holds it", Place(file, _line(node)))
    return sizes[id(node)]


def _convert(node: yaml.Node, path: KeyPath, document: Document) -> Any:
    if not node.tag.startswith("tag:yaml.org,2002:"):
        place = Place(document.file, _line(node))
        raise InputError(f"YAML reads '{node.tag}' as a tag; quote the value", place)
    spend(3 + len(path) // 4)
    if isinstance(node, yaml.ScalarNode):
        spend(len(node.value) // 16)
        return _scalar(node, path)
    if len(path) >= DEEPEST:
        raise InputError("values are nested too deeply", Place(document.file, _line(node)))
    if isinstance(node, yaml.SequenceNode):
        document.lines.update({(*path, i): _line(item) for i, item in enumerate(node.value)})
        return [_convert(item, (*path, i), document) for i, item in enumerate(node.value)]
    entries = _entries(node, document.file)
    document.lines.update({(*path, name): _line(key) for name, (key, _) in entries.items()})
    return {name: _convert(value, (*path, name), document) for name, (_, value) in entries.items()}


def _entries(node: yaml.Node, file: str) -> dict[str, tuple[yaml.Node, yaml.Node]]:
    """A mapping's keys and values, with `<<` merges applied."""
    if not isinstance(node, yaml.MappingNode):
        raise InputError("'<<' merges mappings only", Place(file, _line(node)))
    merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
    own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
    for key, value in node.value:
        place = Place(file, _line(key))
        spend(1, place)
        if not isinstance(key, yaml.ScalarNode):
            raise InputError(f"a key must be plain text{_QUOTE_HINT}", place)
        if key.value in own:
            first = _line(own[key.value][0])
            raise InputError(f"duplicate key '{key.value}', first given on line {first}", place)
        if key.value == "<<":
            for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                merged = _entries(source, file) | merged
                spend(2 + len(merged) // 16, place)
        else:
            own[key.value] = key, value
    return merged | own


def _scalar(node: yaml.ScalarNode, path: KeyPath) -> Any:
    text: str = node.value
    if node.style:
        return text
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    # In C, 0xFFFFFFFF and 4294967295 have different types; as names, 1.10 and 1.1 differ.
    if path[-2:-1] == ("defines",) or (path[-1:] == ("name",) and isinstance(path[-2:][0], int)):
        return text
    if _INTEGER.fullmatch(text):
        return int(text, 0)
    if _NOT_FINITE.fullmatch(text):
        return float(text.replace(".", ""))
    return float(text) if _FLOAT.fullmatch(text) else text
