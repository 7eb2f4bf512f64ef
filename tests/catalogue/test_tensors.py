"""Layouts, data patterns and poison. No device is needed."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kharness.core.errors import Place
from kharness.tensors.allocation import GUARD_BYTES, Allocation, guarded_size
from kharness.tensors.dtypes import C_NAMES
from kharness.tensors.layout import make_layout
from kharness.tensors.patterns import generate, generator, patterns_for
from kharness.tensors.poison import Fill, poison
from kharness.tensors.spec import Generated, Tensor
from kharness.tensors.view import View


@st.composite
def layouts(draw):
    axes = tuple("abcd"[: draw(st.integers(1, 4))])
    shape = tuple(draw(st.integers(1, 5)) for _ in axes)
    padding = tuple(draw(st.tuples(st.integers(0, 2), st.integers(0, 2))) for _ in axes)
    pieces = []
    for axis in axes:
        lanes = draw(st.sampled_from([None, 1, 2, 4]))
        pieces += [f"{axis}/{lanes}", f"{axis}%{lanes}"] if lanes else [axis]
    return make_layout(shape, padding, axes, " ".join(draw(st.permutations(pieces))))


@settings(derandomize=True, database=None, max_examples=150, deadline=None)
@given(layouts())
def test_every_stored_element_is_logical_padding_or_unused(layout):
    values = np.arange(1, np.prod(layout.shape) + 1).reshape(layout.shape)
    stored = np.zeros(layout.size, int)
    layout.write(stored, values)
    assert (layout.read(stored) == values).all()
    assert stored[layout.offset] == 1
    masks = [stored > 0, layout.padding_mask(), layout.unused_mask()]
    assert (sum(mask for mask in masks if mask is not None) == 1).all()
    for position in np.flatnonzero(stored)[::7]:
        assert values[layout.index_of(position)] == stored[position]


def test_channels_by_four_land_where_an_image_kernel_reads_them():
    batches, channels, height, width = shape = (2, 6, 3, 5)
    layout = make_layout(shape, ((0, 0),) * 4, tuple("nchw"), "(n h) (c/4 w) c%4")
    values, stored = np.arange(np.prod(shape)).reshape(shape), np.zeros(layout.size, int)
    layout.write(stored, values)
    assert layout.storage_shape == (batches * height, 2 * width, 4)
    image = stored.reshape(layout.storage_shape)
    for n, c, h, w in np.ndindex(batches, channels, height, width):
        assert image[n * height + h, c // 4 * width + w, c % 4] == values[n, c, h, w]


def test_strides_follow_the_storage_order_and_the_padding():
    layout = make_layout((2, 3, 4), ((0, 0), (1, 1), (2, 0)), tuple("chw"), "h w c")
    assert (layout.stride, layout.offset) == ((1, 12, 2), 16)


def patterns(dtype, data):
    layout = make_layout((500,), ((0, 0),), (), None)
    tensor = Tensor("t", dtype, "input", layout, Place("t"), data=data)
    return {name: generate(tensor, data, name, generator(name)) for name in patterns_for([tensor])}


@pytest.mark.parametrize("dtype", C_NAMES)
def test_patterns_are_what_they_are_called(dtype):
    found = patterns(dtype, Generated())
    assert {values.dtype.name for values in found.values()} == {dtype}
    assert len(np.unique(found["ties"])) < len(np.unique(found["mixed"])) / 2
    if dtype[0] != "u":
        assert found["negative"].max() < 0 < found["positive"].min()
        assert found["mixed"].min() < 0 < found["mixed"].max()
    if dtype[0] != "f":
        assert {np.iinfo(dtype).min, np.iinfo(dtype).max} <= set(found["extremes"].tolist())


@pytest.mark.parametrize("dtype", C_NAMES)
def test_a_stated_range_holds_for_every_pattern(dtype):
    for values in patterns(dtype, Generated(3, 9)).values():
        assert 3 <= values.min() < values.max() <= 9


def test_special_values_come_only_on_request():
    assert all(np.isfinite(values).all() for values in patterns("float32", Generated()).values())
    special = patterns("float32", Generated(special=("nan", "inf", "denormal")))["special"]
    assert np.isnan(special).any()
    assert {np.inf, -np.inf} <= set(special.tolist())
    assert ((special != 0) & (abs(special) < np.finfo("float32").smallest_normal)).any()


@pytest.mark.parametrize("dtype", C_NAMES)
def test_poison_is_never_zero_and_differs_by_tensor_and_fill(dtype):
    values = [poison(dtype, fill, number) for fill in Fill for number in range(16)]
    assert len({value.tobytes() for value in values}) == len(values)
    assert all(value != 0 for value in values)


def test_two_views_share_an_allocation_and_its_guards():
    def view(dtype, offset):
        layout = replace(make_layout((2,), ((0, 1),), (), None), lead=offset // 4)
        return View(Tensor("t", dtype, "output", layout, Place("c")), allocation.body)

    memory = np.zeros(guarded_size(24), np.uint8)
    allocation = Allocation(memory, GUARD_BYTES, 24, 32)
    floats, integers = view("float32", 0), view("int32", 12)
    floats.write(floats.codec.encode(np.float32([1, 2])))
    integers.write(integers.codec.encode(np.int32([3, 4])))
    assert view("float32", 4).read().view(np.float32)[0] == 2
    assert allocation.body.view(np.int32)[3:].tolist() == [3, 4, 0]
    allocation.zones["after"].fill(np.uint32(7))
    memory[allocation.start + 24] = 9
    assert allocation.zones["after"].overwritten()[0].tolist() == [6]
