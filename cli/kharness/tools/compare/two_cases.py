"""Two cases as the two sides, such as the OpenCL and the Vulkan kernel of one operation."""

from collections.abc import Sequence
from dataclasses import replace

from kharness.catalogue.selection import Choice
from kharness.catalogue.variant import Variant
from kharness.core.errors import InputError, suggestion
from kharness.core.options import Options
from kharness.tools.compare.sides import Contrast, Side, sides_of


def case_sides(
    choices: Sequence[Choice], options: Options, contrast: Contrast, names: Sequence[str]
) -> list[Side]:
    """Each variant of the first case faces one of the second with the same parameters.

    So does each of the second face one of the first, so that none goes unrun.
    """
    if len(names) != 2:
        raise InputError("there are two sides, so give --case twice")
    first, second = (_of_case(choices, name) for name in names)
    pairs = [(choice, _partner(choice, second)) for choice in first]
    paired = {partner.id for _, partner in pairs}
    pairs += [(_partner(choice, first), choice) for choice in second if choice.id not in paired]
    a = sides_of([choice for choice, _ in pairs], options, contrast)[0]
    b = sides_of([choice for _, choice in pairs], options, contrast)[-1]
    b = replace(b, variants=list(map(_on_data_of, a.variants, b.variants)))
    return [
        replace(side, label=", ".join(filter(None, (side.variants[0].case, side.label))))
        for side in (a, b)
    ]


def _of_case(choices: Sequence[Choice], name: str) -> list[Choice]:
    """By its id, or by its name alone."""
    known = list(dict.fromkeys(choice.case.id for choice in choices))
    ids = [one for one in known if name in (one, one.partition("/")[2])]
    if not ids:
        raise InputError(f"--case: '{name}' is not among those selected{suggestion(name, known)}")
    if len(ids) > 1:
        raise InputError(f"--case: '{name}' may be {' or '.join(ids)}; give the whole id")
    return [choice for choice in choices if choice.case.id == ids[0]]


def _partner(choice: Choice, others: Sequence[Choice]) -> Choice:
    """A parameter that only one of the cases has, such as a tile size, has no say."""
    for other in others:
        shared = choice.params.keys() & other.params.keys()
        if all(choice.params[name] == other.params[name] for name in shared):
            return other
    raise InputError(
        f"{others[0].case.id} has no variant like {choice.id}; give both the same values with --set"
    )


def _on_data_of(first: Variant, second: Variant) -> Variant:
    ours, theirs = (
        {
            name: (tensor.role, tensor.layout.shape, tensor.dtype)
            for name, tensor in variant.tensors.items()
            if tensor.role != "scratch"
        }
        for variant in (first, second)
    )
    if unlike := sorted(name for name in ours | theirs if ours.get(name) != theirs.get(name)):
        raise InputError(
            f"{first.id} and {second.id} need the same tensors, with the same roles, shapes and "
            f"types; they differ in {', '.join(unlike)}",
            second.place,
        )
    same = {name: replace(second.tensors[name], data=first.tensors[name].data) for name in ours}
    return replace(second, tensors={**second.tensors, **same}, data_key=first.data_key)
