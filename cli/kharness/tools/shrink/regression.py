"""A failing variant as a case of its own, in YAML that can be appended to its catalogue."""

import os
import re
import shlex
import sys
import textwrap
from dataclasses import dataclass, replace
from itertools import count, islice
from typing import Any

import yaml

from kharness.catalogue.bases import defaults_of, read_with_bases
from kharness.catalogue.case import Case
from kharness.catalogue.reader import read_catalogue
from kharness.catalogue.variant import Params
from kharness.core.options import Options
from kharness.core.results import Kind
from kharness.execution.runner import CutOff, Runner
from kharness.tools.explain.saved_sources import literal

_NAMES_TRIED = 8
_WIDTH = 72


@dataclass(frozen=True)
class Regression:
    yaml: str
    reproduces: bool
    """Whether it fails in the same way with the default seed."""


class _Dumper(yaml.SafeDumper):
    """Writes no anchors, and quotes text that a catalogue, unlike YAML 1.1, reads as a number."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?[0-9.]+([eE][-+]?[0-9]+)?$"), list("-+.0123456789")
)


def regression(
    case: Case, params: Params, kind: Kind, runner: Runner, options: Options
) -> Regression:
    """A case's name decides its data, so this takes a name under which the failure still shows."""
    taken = [other.name for other in read_catalogue(case.path)]
    plain = f"{case.name}_regression"
    numbered = (f"{plain}_{number}" if number > 1 else plain for number in count(1))
    names = list(islice((name for name in numbered if name not in taken), _NAMES_TRIED))
    for name in names:
        renamed = replace(case, model=case.model.model_copy(update={"name": name}))
        try:
            [result] = runner.results(
                [renamed.variant(params)], replace(options, seed=Options.seed)
            )
        except CutOff:
            break
        if kind in result.kinds:
            return Regression(_text(case, taken.index(case.name), name, params), True)
    return Regression(_text(case, taken.index(case.name), names[0], params), False)


def _text(case: Case, index: int, name: str, params: Params) -> str:
    """The case's own keys, with one value for each parameter and nothing left to sweep or fuzz."""
    document = read_with_bases(case.path)
    varying = ("sets", "domain")
    replaced = ("name", "description", "params", *varying)
    own = {k: v for k, v in document.data["cases"][index].items() if k not in replaced}
    own |= {key: None for key in varying if key in defaults_of(document)}
    lines = [f"- {_entry('name', name)}", *_params(params)]
    if flags := shlex.join(case.flags.arguments()):
        own |= _flag_keys(case, params, own)
        lines.insert(1, f"  # found with {flags}")
    lines += [textwrap.indent(_entry(key, value), "  ") for key, value in own.items()]
    return textwrap.indent("\n".join(lines) + "\n", _indent(case, document.lines["cases",]))


def _flag_keys(case: Case, params: Params, own: dict[str, Any]) -> dict[str, Any]:
    """-D and --options as keys of the case, whose paths start at its own catalogue."""
    keys: dict[str, Any] = {}
    if given := {head: value and literal(value) for head, value in case.flags.macros}:
        replaced = dict.fromkeys(filter(case.flags.sets, case.model.defines))
        keys["defines"] = (own.get("defines") or {}) | replaced | given
    folders, options = case.folders_and_options(params)
    if folders:
        start = case.path.parent.resolve()
        keys["includes"] = [literal(os.path.relpath(folder, start)) for folder in folders]
    if options or case.model.options:
        keys["options"] = [literal(shlex.quote(option)) for option in options]
    return keys


def _dump(data: Any, flow: bool | None) -> str:
    text = yaml.dump(
        data, Dumper=_Dumper, width=sys.maxsize, default_flow_style=flow, sort_keys=False
    )
    return text.strip()


def _entry(key: str, value: Any) -> str:
    return _dump({key: value}, None if isinstance(value, list | dict) else False)


def _params(params: Params) -> list[str]:
    """A flow mapping, with line breaks only between its entries."""
    lines = ["  params: {"]
    for name, value in params.items():
        entry = _dump({name: [value] if isinstance(value, list | dict) else value}, True)[1:-1]
        if len(lines[-1] + entry) > _WIDTH:
            lines.append("    ")
        lines[-1] += f"{entry}, "
    lines[-1] = lines[-1].removesuffix(", ") + "}"
    return [line.rstrip() for line in lines]


def _indent(case: Case, line: int) -> str:
    """That of the dashes in the catalogue's own list of cases."""
    below = case.path.read_text(encoding="utf-8-sig").split("\n")[line:]
    dashes = filter(None, (re.match(r"( *)-(?:\s|$)", text) for text in below))
    return next((dash[1] for dash in dashes), "  ")
