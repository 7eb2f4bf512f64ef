"""Layouts with gaps, for the strides and offsets that `args` tells a kernel about.

A kernel may take one stride for several tensors, and the catalogue does not say which. So each
tensor that is laid out like one with gaps is tried both ways, and the kernel has to pass one.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import islice, product
from math import gcd
from typing import Any

from kharness.catalogue.expressions import parse
from kharness.catalogue.values import TensorSlice
from kharness.catalogue.variant import Gapped, Told, Variant
from kharness.core.errors import InputError
from kharness.tensors.layout import Layout
from kharness.tensors.spec import Tensor

Resolve = Callable[[Mapping[str, TensorSlice]], Variant]
"""The variant again, with these in the place of its tensors."""
Gaps = Mapping[int | None, int]
"""By axis, the size of its gap as a multiple of the least. None stands for the offset."""

_KEPT_DIVISORS = 64 * 3 * 5  # a stride that any factor of this divides stays so
_LEAD_BYTES = 256  # no device aligns a buffer more strictly
_MOST_GUESSES = 64
_RATIOS = [Fraction(n) ** sign for n in (1, 2, 3, 4) for sign in (1, -1)]  # as of RGB to grey
_MOST_BYTES = 1 << 28  # of one tensor with its gaps


def with_gapped(variant: Variant, slices: Mapping[str, TensorSlice], resolve: Resolve) -> Variant:
    """Unchanged if gaps would change more than memory and arguments."""
    declared = {name: one.tensor for name, one in slices.items()}
    fixed = _fixed(declared)
    told = tuple(
        one
        for one in _told(variant, slices, resolve)
        if one.tensor not in fixed
        and not any(
            _shared(view, declared[one.tensor].layout, {one.axis: 1}) for view in fixed.values()
        )
    )
    if not told:
        return variant
    gapped = []
    guesses, is_every_guess = _guesses({n: t for n, t in declared.items() if n not in fixed}, told)
    for layouts in guesses:
        tensors = {n: replace(declared[n], layout=one) for n, one in layouts.items()}
        try:
            other = resolve({**slices, **{name: TensorSlice(one) for name, one in tensors.items()}})
        except InputError:
            return variant
        if not _does_the_same(variant, other) or any(
            t.nbytes > _MOST_BYTES for t in tensors.values()
        ):
            return variant
        gapped.append(Gapped(layouts, other.values, tuple(s.launches for s in other.stages)))
    return replace(variant, told=told, gapped=tuple(gapped), gaps_are_sure=is_every_guess)


def _fixed(declared: Mapping[str, Tensor]) -> dict[str, Layout]:
    """The tensors that the catalogue has placed itself. Strides that they may go by stay too."""
    hosts = {tensor.within for tensor in declared.values()}
    return {
        name: tensor.layout
        for name, tensor in declared.items()
        if tensor.within or name in hosts or tensor.layout.stated_strides is not None
    }


def _told(variant: Variant, slices: Mapping[str, TensorSlice], resolve: Resolve) -> Iterator[Told]:
    """Found by misreporting each stride and offset in turn."""
    for name, view in slices.items():
        tensor = view.tensor
        whole = [axis for axis, lanes in enumerate(tensor.layout.lanes) if lanes == 1]
        for axis in (*whole, None) if tensor.storage == "buffer" else ():
            wrong = replace(view, misreports="offset" if axis is None else axis)
            try:
                other = resolve({**slices, name: wrong})
            except InputError:
                continue
            if _does_the_same(variant, other):
                pairs = zip(variant.stages, other.stages, strict=True)
                keys = tuple(
                    _changed(a.launches[0].args, b.launches[0].args)
                    | _changed(a.launches[-1].args, b.launches[-1].args)
                    for a, b in pairs
                )
                if any(keys):
                    yield Told(name, axis, keys)


def _changed(before: Mapping[str, Any], after: Mapping[str, Any]) -> frozenset[str]:
    return frozenset(key for key in before if repr(before[key]) != repr(after.get(key)))


def _does_the_same(variant: Variant, other: Variant) -> bool:
    """The same programs, launched over the same sizes, for the same expected values."""
    sizes = [[[one.size for one in s.launches] for s in v.stages] for v in (variant, other)]
    in_python = {name for text in variant.python for name in parse(text).names}
    return (
        variant.program_identity == other.program_identity
        and sizes[0] == sizes[1]
        and not in_python & _changed(variant.values, other.values)
    )


def _guesses(
    tensors: Mapping[str, Tensor], told: Sequence[Told]
) -> tuple[list[dict[str, Layout]], bool]:
    """Layouts by tensor for each way to read the catalogue, and whether that is all the ways."""
    own: dict[str, dict[int | None, int]] = {}
    for one in told:  # other sizes for each tensor, so that taking the wrong one's stride shows
        gaps = own.setdefault(one.tensor, {})
        gaps[one.axis] = 1 + list(own).index(one.tensor)
    choices = {
        name: _layouts(tensor, own, tensors)
        for name, tensor in tensors.items()
        if tensor.storage == "buffer"
    }
    combinations = list(islice(product(*choices.values()), _MOST_GUESSES + 1))
    is_all = len(combinations) <= _MOST_GUESSES
    if not is_all:
        combinations = [tuple(layouts[at] for layouts in choices.values()) for at in (0, -1)]
    return [dict(zip(choices, layouts, strict=True)) for layouts in combinations], is_all


def _layouts(
    tensor: Tensor, own: Mapping[str, Gaps], tensors: Mapping[str, Tensor]
) -> list[Layout]:
    """With its own gaps alone, then with those of each tensor that it may share strides with."""
    mine = own.get(tensor.name, {})
    layouts = [_with_gaps(tensor, mine)]
    for name, theirs in own.items():
        if name != tensor.name and (shared := _shared(tensor.layout, tensors[name].layout, theirs)):
            other = _with_gaps(tensors[name], theirs)
            layouts.append(_following(tensor, mine, tensors[name].layout, other, shared))
    # All are as large as the largest, so that a wrong guess does not send the kernel astray.
    size = max(layout.size for layout in layouts)
    return list(dict.fromkeys(replace(one, tail=size - one.size) for one in layouts))


def _shared(layout: Layout, other: Layout, axes: Gaps) -> dict[int | None, int | None]:
    """For each axis of `layout`, the axis of `other` among `axes` whose stride it may go by."""
    found: dict[int | None, int | None] = {}
    is_alike = layout.stride == other.stride
    for axis, stride in enumerate(layout.stride):
        strides = {a: other.stride[a] or 1 for a in axes if a is not None}
        same = [a for a in strides if strides[a] == stride]
        if not same and stride and stride > max(_RATIOS):
            same = [a for a in strides if Fraction(stride, strides[a]) in _RATIOS]
        if same and layout.lanes[axis] == 1 and (is_alike or stride != 1):
            found[axis] = axis if axis in same else same[0]
    if None in axes and is_alike and layout.offset == other.offset:
        found[None] = None
    return found


def _following(
    tensor: Tensor,
    mine: Gaps,
    stated: Layout,
    other: Layout,
    shared: Mapping[int | None, int | None],
) -> Layout:
    """`other` is the layout `stated` with its gaps."""
    layout = _with_gaps(tensor, mine)
    for axis in layout.order:
        if axis not in mine and (source := shared.get(axis)) is not None:
            growth = Fraction(other.stride[source] or 1, stated.stride[source] or 1)
            missing = int(growth * (tensor.layout.stride[axis] or 0)) - (layout.stride[axis] or 0)
            layout = layout.with_gap(axis, max(missing, 0))
    if None in shared and None not in mine:
        layout = replace(layout, lead=layout.lead + max(other.offset - layout.offset, 0))
    return layout


def _with_gaps(tensor: Tensor, gaps: Gaps) -> Layout:
    """A gap is a whole number of the next stride inward, as if that axis had been cropped."""
    layout = tensor.layout
    for axis in layout.order:
        if axis in gaps:
            step, length = layout.inside(axis)
            layout = layout.with_gap(axis, step * gcd(length, _KEPT_DIVISORS) * gaps[axis])
    aligned = 8 * _LEAD_BYTES // gcd(8 * _LEAD_BYTES, tensor.bits)
    return replace(layout, lead=layout.lead + gaps.get(None, 0) * aligned)
