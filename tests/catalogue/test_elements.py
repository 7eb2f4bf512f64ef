"""Element types and shared buffers, against bytes that are worked out another way."""

import ctypes
from dataclasses import replace

import numpy as np
import pytest

from kharness.core.errors import InputError, Place
from kharness.tensors.codec import codec_for
from kharness.tensors.layout import make_layout
from kharness.tensors.poison import Fill
from kharness.tensors.sharing import as_in_memory, share
from kharness.tensors.spec import Tensor
from kharness.tensors.view import View

CATALOGUE = """
    version: {version}
    backend: opencl
    source: k.cl
    kernel: k
    global: [1]
    params: {{N: 4}}
    tensors:
      dst: {{shape: [N], dtype: float32, role: output}}
      src: {{shape: [2, N], {keys}}}
    expect: {{dst: 0}}
    cases: [{{name: c, {case}}}]
"""


@pytest.fixture
def resolved(project):
    def resolve(keys, case="", version=2):
        project.write("k.cl", "kernel void k() {}")
        project.write("t.yaml", CATALOGUE.format(keys=keys, case=case, version=version))
        return project.variants("t.yaml")[0]

    return resolve


@pytest.mark.parametrize(
    "name", ["bfloat16", "int4", "uint4", "unorm8", "unorm16", "snorm8", "snorm16"]
)
def test_every_word_survives_decoding(name):
    codec = codec_for(name)
    words = np.arange(2**codec.bits).astype(f"u{-(-codec.bits // 8)}")
    lost = words[codec.encode(codec.decode(words)) != words]
    # The lowest integer of a signed format reads as -1, as the next one does.
    assert lost.tolist() == ([2 ** (codec.bits - 1)] if name.startswith("snorm") else [])
    poisons = {int(codec.filler("poison", fill, 3)) for fill in Fill}
    assert len(poisons) == len(Fill) and poisons.isdisjoint(lost.tolist())


def test_bfloat16_rounds_to_nearest_even_and_keeps_nan():
    codec = codec_for("bfloat16")
    values = np.float32([1 + 2**-8, 1 + 3 * 2**-8, 1 + 2**-8 + 2**-20, 3.4e38])
    assert codec.rounded(values).tolist() == [1, 1 + 2**-6, 1 + 2**-7, np.inf]
    assert np.isnan(codec.rounded(np.uint32([0x7F80_0001, 0xFFFF_FFFF]).view(np.float32))).all()


def test_four_bits_fill_the_low_half_of_a_byte_first(resolved):
    tensor = resolved("dtype: int4, padding: [[0, 0], [1, 0]]").tensors["src"]
    view = View(tensor, body := np.zeros(tensor.nbytes, np.uint8))
    view.write(view.codec.encode(np.int8([[1, 2, 3, -8], [-1, 5, 6, 7]])))
    assert body.tobytes().hex() == "1032085f76"


@pytest.mark.parametrize("seed", range(20))
def test_a_struct_is_laid_out_as_in_c(resolved, seed):
    rng = np.random.default_rng(seed)
    types = rng.choice(["int8", "uint16", "float32", "int64"], rng.integers(1, 6))
    counts = rng.integers(1, 6, types.size).tolist()
    fields = {
        f"f{n}": (one, count) for n, (one, count) in enumerate(zip(types, counts, strict=True))
    }

    class Struct(ctypes.Structure):
        _fields_ = [(n, np.ctypeslib.as_ctypes_type(t) * c) for n, (t, c) in fields.items()]

    listed = ", ".join(f'{name}: "{one}[{count}]"' for name, (one, count) in fields.items())
    variant = resolved(f"fields: {{{listed}}}", version=1 + seed % 2)
    body = rng.integers(0, 100, 8 * ctypes.sizeof(Struct), np.uint8)
    assert variant.declared["src"].nbytes == body.size
    for name in fields:
        view = View(variant.tensors[f"src.{name}"], body)
        in_c = [list(getattr(one, name)) for one in (Struct * 8).from_buffer(body)]
        assert view.codec.decode(view.read()).reshape(8, -1).tolist() == in_c


def test_a_struct_can_be_packed_or_aligned(resolved):
    keys = "fields: {a: int8, b: {dtype: float32, offset: 1}, c: {dtype: int8, align: 8}}"
    variant = resolved(f"{keys}, itemsize: 9")
    assert [tuple(variant.tensors[f"src.{n}"].field)[2:] for n in "abc"] == [(0, 9), (1, 9), (8, 9)]
    assert resolved(keys).declared["src"].bits == 16 * 8


def random_view(rng, name, role):
    shape = tuple(rng.integers(1, 4, 2).tolist())
    layout = make_layout(shape, tuple((0, int(rng.integers(2))) for _ in shape), (), None)
    if layout.padded == shape and role == "input":
        layout = replace(layout, stated_strides=tuple(rng.integers(0, 5, 2).tolist()))
    codec = codec_for(rng.choice(["uint4", "uint8", "int16", "int32"]))
    layout = replace(layout, lead=int(rng.integers(12)))
    return Tensor(name, codec.dtype, role, layout, Place("c"), encoding=codec.name, within="a")


@pytest.mark.parametrize("seed", range(200))
def test_in_a_shared_buffer_only_the_output_may_change(seed):
    rng = np.random.default_rng(seed)
    tensors = [random_view(rng, *one) for one in (("a", "input"), ("b", "input"), ("c", "output"))]
    body = np.zeros(-(-max(tensor.nbytes for tensor in tensors) // 4) * 4, np.uint8)
    *inputs, output = views = [View(tensor, body) for tensor in tensors]
    share(views, body)
    data = []
    for tensor in tensors[:2]:
        values = rng.integers(0, 16, tensor.shape).astype(tensor.dtype)
        data.append((tensor, as_in_memory(tensor, values, data)))

    def is_damaged():
        changed = (
            (v.codec.decode(v.read()) != values) & v.unchanging
            for v, (_, values) in zip(inputs, data, strict=True)
        )
        zones = (zone for view in views for zone in view.zones.values())
        return any(mask.any() for mask in changed) or any(z.overwritten() for z in zones)

    for zone in (zone for view in views for zone in view.zones.values()):
        zone.fill(np.uint8(9))
    for view, (_, values) in zip(inputs, data, strict=True):
        view.write(view.codec.encode(values))
    assert [v.codec.decode(v.read()).tolist() for v in inputs] == [d.tolist() for _, d in data]
    before = body.copy()
    output.write(~output.read())
    assert not is_damaged()
    written = np.flatnonzero(body != before)
    for byte in range(body.size):
        if not written.size or np.abs(written - byte).min() > 3:  # a word beside it is excused
            body[byte] ^= 0xFF
            assert is_damaged()
            body[byte] ^= 0xFF


@pytest.mark.parametrize(
    ("keys", "case", "message"),
    [
        ("dtype: bfloat", "", "unknown dtype 'bfloat'; did you mean 'bfloat16'"),
        ("dtype: int4, data: {max: 8}", "", "8 does not fit int4, from -8 to 7"),
        ("dtype: unorm8", "", "only an image can hold unorm8"),
        ("dtype: complex64, storage: image2d", "", "an image cannot hold complex64"),
        ("dtype: int8, storage: image2d, filter: linear", "backend: gl", "cannot be filtered"),
        ("dtype: int8, storage: image2d, offset: 1", "", "an image has no 'strides'"),
        ("dtype: int8, fields: {a: int8}", "", "'fields' in the place of 'dtype'"),
        ("fields: {a: 'int4[3]'}", "", "an even number of values"),
        ("fields: {a: 'int8[3'}", "", "cannot read the field's type"),
        ("fields: {a: {dtype: int8, shap: 2}}", "", "unknown key 'shap'; did you mean 'shape'"),
        ("fields: {a: int32, b: {dtype: int8, offset: 2}}", "", "'offset' needs .* at least 4"),
        ("fields: {a: int32}, itemsize: 2", "", "'itemsize' needs .* at least 4"),
        ("fields: {a: int8}, data: {min: 0}", "", "give each field a range"),
        ("dtype: int8, strides: [1]", "", "one number for each of the 2 axes"),
        ("dtype: int8, strides: [4, -1]", "", "at least 0"),
        ("dtype: int8, strides: [9, 1], padding: [[0, 0], [1, 1]]", "", "takes the place of"),
        ("dtype: int8, strides: [0, 1], role: output", "", "two elements in one place"),
        ("dtype: int8, within: dst, role: output", "", "'dst' and 'src' overlap"),
        ("dtype: int8, within: dts", "", "no tensor of this variant; did you mean 'dst'"),
        ("dtype: int8, within: src", "", "which is itself"),
        ("dtype: int8", "check: {src: src > 0}", "'src' is an input"),
        ("dtype: int8", "check: {nan: 'false'}", "'checks' turns checks off"),
        ("dtype: int8", "check: {dst: src > 0}", "never looks at 'dst'"),
        ("dtype: int8", "expect: {dst: {file: k.cl}}", "'src' needs fixed 'data'"),
        ("dtype: int8", "references: {m: no_such.module}", "neither a file nor an installed"),
        ("dtype: int8", "requires: [subgroup_size]", "give one size"),
    ],
)
def test_bad_input_names_its_line_and_cause(resolved, keys, case, message):
    with pytest.raises(InputError, match=message) as caught:
        resolved(keys, case)
    assert caught.value.place.line in (9, 11)
