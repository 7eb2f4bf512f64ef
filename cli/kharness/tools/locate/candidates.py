"""All the edits of a variant's lines, in the order in which each line tries them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Set

from kharness.catalogue.variant import Stage, Variant
from kharness.core.errors import Place
from kharness.languages.lexer import all_tokens
from kharness.tools.locate.guards import guards
from kharness.tools.locate.repairs import repairs
from kharness.tools.locate.scopes import Given, Scopes
from kharness.tools.mutate.editable import Stretch
from kharness.tools.mutate.mutants import Edit, Mutant, mutants_of

# First those that nearly always build and show what the line reaches, and then the likelier slips.
KINDS = (
    *("barrier", "statement", "condition", "value", "start", "comparison", "axis", "term"),
    *("off-by-one", "conversion", "name", "guard", "operator", "arguments", "accumulation"),
)


def edits_by_line(variant: Variant, lines: Set[Place]) -> dict[Place, list[Mutant]]:
    """Each line takes one edit of every kind before a second of any."""
    distinct = {m.changes: m for stage in variant.stages for m in _edits(stage, variant, lines)}
    turns: Counter[tuple[Place, str]] = Counter()
    order: dict[Mutant, tuple[int, int]] = {}
    for mutant in distinct.values():
        order[mutant] = turns[mutant.place, mutant.kind], KINDS.index(mutant.kind)
        turns[mutant.place, mutant.kind] += 1
    found = defaultdict(list)
    for mutant in sorted(order, key=order.__getitem__):
        found[mutant.place].append(mutant)
    return dict(found)


def _edits(stage: Stage, variant: Variant, lines: Set[Place]) -> Iterator[Mutant]:
    given = _given(stage, variant)

    def more(code: Stretch) -> Iterator[Edit]:
        scopes = Scopes(code)
        yield from repairs(code, scopes, given)
        yield from guards(code, scopes, given)

    return mutants_of(stage.program.unit, lines, more)


def _given(stage: Stage, variant: Variant) -> Given:
    words = {token.text for token, _ in all_tokens(stage.program.unit.text)}
    stated = {**variant.values, **stage.launches[0].args} if stage.launches else variant.values
    values = {name: str(value) for name, value in stated.items() if name in words}
    values |= {name: value for name, value in stage.program.macros.items() if name.isidentifier()}
    lengths = {str(length) for tensor in variant.tensors.values() for length in tensor.shape}
    return Given(list(values), [name for name, value in values.items() if value in lengths])
