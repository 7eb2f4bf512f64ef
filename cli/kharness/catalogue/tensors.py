"""Resolves a case's tensor entries for one variant."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import prod

from kharness.catalogue.contents import ContentResolver
from kharness.catalogue.document import KeyPath
from kharness.catalogue.schema import DataModel, FieldModel, TensorModel
from kharness.catalogue.scope import Scope
from kharness.core.budget import spend
from kharness.core.errors import InputError, suggestion
from kharness.core.limits import Limit
from kharness.core.words import counted
from kharness.tensors.dtypes import is_float
from kharness.tensors.layout import Layout, Padding, Shape, make_layout
from kharness.tensors.sharing import require_outputs_apart
from kharness.tensors.spec import IMAGE_RANKS, MOST_AXES, STRUCT, Field, Tensor

_STORAGES = ("buffer", *IMAGE_RANKS)
_ARRAY_TYPE = re.compile(r"([^\[]+)((?:\[.+\])?)")


def flattened(declared: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """With each struct's fields in its place, once it is known that they all fit together."""
    for tensor in declared.values():
        if tensor.within is not None:
            _check_host(tensor, declared)
    if any(tensor.is_view for tensor in declared.values()):
        spend(_overlap_steps(declared))
        require_outputs_apart(declared)
    return {part.name: part for whole in declared.values() for part in whole.fields or [whole]}


def _overlap_steps(declared: Mapping[str, Tensor]) -> int:
    """Outputs that may overlap are compared by marking their places, a thousand in a step."""
    outputs = [tensor for tensor in declared.values() if tensor.is_output]
    sharers = Counter(tensor.buffer for tensor in outputs)
    marked = sum((sharers[one.buffer] - 1) * (20_000 + one.nbytes) for one in outputs)
    marked += sum(
        max(one.layout.size, prod(one.shape)) for one in outputs if one.layout.may_overlap_itself
    )
    return marked // 1000


def _check_host(tensor: Tensor, declared: Mapping[str, Tensor]) -> None:
    name, problem = tensor.within or "", None
    if name not in declared:
        problem = f"which is no tensor of this variant{suggestion(name, declared)}"
    elif name == tensor.name:
        problem = "which is itself"
    elif declared[name].within:
        problem = f"which is within '{declared[name].within}'; name the tensor that has the buffer"
    elif declared[name].storage != "buffer":
        problem = "which is an image; only a buffer can be shared"
    if problem:
        raise InputError(f"'{tensor.name}' is within '{name}', {problem}", tensor.place)


def field_model(raw: FieldModel | str) -> FieldModel:
    """`int8[4][8]` is short for a dtype and a shape."""
    if isinstance(raw, FieldModel):
        return raw
    if not (match := _ARRAY_TYPE.fullmatch(raw.strip())):
        raise InputError(f"cannot read the field's type '{raw}'; write it like int8[32]")
    shape = re.sub(r"\]\s*\[", ",", match[2])
    return FieldModel(dtype=match[1].rstrip(), shape=shape or None)


class TensorResolver:
    def __init__(self, name: str, model: TensorModel, scope: Scope) -> None:
        self.name, self.model, self.scope = name, model, scope
        self.contents = ContentResolver(model, self._path(), scope)

    def _path(self, *keys: str | int) -> KeyPath:
        return ("tensors", self.name, *keys)

    def resolve(self, dense: bool) -> Tensor:
        """The tensor; with `dense`, less any padding that holds only poison."""
        model, scope = self.model, self.scope
        writable = scope.flag(model.pad_writable, self._path("pad_writable"))
        holds_poison = self.contents.content(model.pad_value, "pad_value") == "poison"
        within = model.within and scope.substituted(model.within, self._path("within"))
        layout = self._placed(self._layout(dense and holds_poison and not writable))
        frame = Tensor(
            name=self.name,
            dtype="uint8",
            role=model.role,
            layout=layout,
            place=scope.locate(self._path()),
            axes=tuple(model.axes),
            storage=scope.text(model.storage, self._path("storage")),
            filter=model.filter,
            pad_writable=writable,
            sizes=tuple(map(str, model.shape)) if isinstance(model.shape, list) else (),
            within=str(within) if within else None,
            is_view=bool(within or layout.lead) or layout.stated_strides is not None,
        )
        tensor = self._struct(frame) if model.fields else self._filled(frame, self.contents, ())
        what = f"tensor '{self.name}' needs {{}} bytes"
        values = prod(layout.shape) * tensor.bits // 8  # more than is stored, if it broadcasts
        Limit.MAX_TENSOR_BYTES.enforce(max(tensor.nbytes, values), what, tensor.place)
        self._check_storage(tensor)
        return tensor

    def _filled(self, frame: Tensor, contents: ContentResolver, shape: Shape) -> Tensor:
        """With a type and data. `shape` is that of a field within its struct."""
        model, codec = self.model, contents.codec()
        # A struct's data is that of each field that has none of its own.
        source = contents if contents.has_data else self.contents
        limits = contents if contents.model.tolerance is not None else self.contents
        inner = shape + codec.inner
        self._check_rank(frame.layout.shape + inner, contents.path)
        names = [*(f"i{number}" for number in range(len(shape))), *("part" for _ in codec.inner)]
        return replace(
            frame,
            dtype=codec.dtype,
            encoding="" if codec.name == codec.dtype else codec.name,
            inner=inner,
            axes=frame.axes and (*frame.axes, *names),
            sizes=frame.sizes and (*frame.sizes, *map(str, inner)),
            pad_value=self.contents.content(model.pad_value, "pad_value", codec),
            lane_value=self.contents.content(model.lane_value, "lane_value", codec),
            data=source.data(codec, frame.is_read),
            tolerance=limits.tolerance(),
        )

    def _check_rank(self, shape: Shape, path: KeyPath) -> None:
        if len(shape) > MOST_AXES:
            message = f"tensor '{self.name}' has {len(shape)} axes; it can have {MOST_AXES}"
            raise self.scope.error(message, (*path, "shape"))

    def _struct(self, frame: Tensor) -> Tensor:
        model, scope = self.model, self.scope
        if isinstance(model.data, DataModel) and model.data.file is None:
            raise scope.error("give each field a range of its own", self._path("data"))
        placed = list(self._fields(frame))
        end, alignment = placed[-1][2], max(aligned for *_, aligned in placed)
        size = self._count(model.itemsize, ("itemsize",), end) or -(-end // alignment) * alignment
        fields = tuple(
            replace(tensor, field=Field(self.name, name, start, size))
            for name, (tensor, start, *_) in zip(model.fields, placed, strict=True)
        )
        return replace(frame, encoding=STRUCT, inner=(size,), fields=fields)

    def _fields(self, frame: Tensor) -> Iterator[tuple[Tensor, int, int, int]]:
        """Each with the bytes at which it starts and ends, and its alignment."""
        scope, end = self.scope, 0
        for name, raw in self.model.fields.items():
            path = self._path("fields", name)
            model = scope.at(path, field_model, raw)
            shape = () if model.shape is None else scope.sizes(model.shape, (*path, "shape"))
            contents = ContentResolver(model, path, scope)
            tensor = self._filled(replace(frame, name=f"{self.name}.{name}"), contents, shape)
            if tensor.bits % 8:
                raise scope.error("a 4-bit field needs an even number of values", path)
            if tensor.codec.is_normalised:
                raise scope.error(f"only an image can hold {tensor.element}", path)
            natural = tensor.itemsize * prod(tensor.codec.inner)
            alignment = self._count(model.align, ("fields", name, "align"), 1) or natural
            start = self._count(model.offset, ("fields", name, "offset"), end)
            start = -(-end // alignment) * alignment if start is None else start
            end = start + tensor.bits // 8
            yield tensor, start, end, alignment

    def _count(self, raw: object, keys: KeyPath, least: int) -> int | None:
        """One whole number, or None if the key is absent or null."""
        path = self._path(*keys)
        if (value := self.scope.number(raw, path)) is None:
            return None
        return self.scope.whole(value, path, least)[0]

    def _layout(self, dense: bool) -> Layout:
        model, scope = self.model, self.scope
        shape = scope.sizes(model.shape, self._path("shape"))
        self._check_rank(shape, self._path())
        if model.axes and not len(shape) == len(model.axes) == len(set(model.axes)):
            message = f"'axes' needs {len(shape)} different names, one per axis of the shape"
            raise scope.error(message, self._path("axes"))
        padding = ((0, 0),) * len(shape)
        if model.padding is not None and not dense:
            padding = self._padding(len(shape)) or padding
        path = self._path("layout")
        text = None if model.layout is None else scope.text(model.layout, path)
        return scope.at(path, make_layout, shape, padding, tuple(model.axes), text)

    def _placed(self, layout: Layout) -> Layout:
        """With its `offset` and `strides`."""
        if lead := self._count(self.model.offset, ("offset",), 0):
            layout = replace(layout, lead=lead)
        path, rank = self._path("strides"), len(layout.shape)
        if (value := self.scope.value(self.model.strides, path)) is None:
            return layout
        if self.model.layout is not None or layout.padded != layout.shape:
            raise self.scope.error("'strides' takes the place of 'layout' and 'padding'", path)
        if len(strides := self.scope.whole(value, path, 0)) != rank:
            raise self.scope.error(f"'strides' needs one number for each of the {rank} axes", path)
        return replace(layout, stated_strides=strides)

    def _padding(self, rank: int) -> Padding | None:
        path = self._path("padding")
        if (value := self.scope.value(self.model.padding, path)) is None:
            return None
        rows = value if isinstance(value, list | tuple) else [value]
        pairs = [self.scope.whole(row, path, 0) for row in rows]
        if len(pairs) != rank or any(len(pair) != 2 for pair in pairs):
            message = f"'padding' needs one [before, after] pair for each of the {rank} axes"
            raise self.scope.error(message, path)
        return tuple((before, after) for before, after in pairs)

    def _check_storage(self, tensor: Tensor) -> None:
        path = self._path("storage")
        if tensor.storage not in _STORAGES:
            hint = suggestion(tensor.storage, _STORAGES)
            raise self.scope.error(f"unknown storage '{tensor.storage}'{hint}", path)
        if not (rank := IMAGE_RANKS.get(tensor.storage)):
            if tensor.codec.is_normalised:
                message = f"only an image can hold {tensor.element}; a buffer holds the integers"
                raise self.scope.error(message, self._path("dtype"))
            return
        if tensor.is_view:
            raise self.scope.error("an image has no 'strides', 'offset' or 'within'", path)
        if tensor.itemsize > 4 or (tensor.encoding and not tensor.codec.is_normalised):
            raise self.scope.error(f"an image cannot hold {tensor.element}", path)
        if tensor.filter == "linear" and not is_float(tensor.dtype):
            message = f"an image of {tensor.dtype} cannot be filtered; is it unorm8, say?"
            raise self.scope.error(message, self._path("filter"))
        dims = tensor.layout.storage_shape
        if len(dims) not in (rank, rank + 1) or tensor.channels not in (1, 2, 4):
            raise self.scope.error(
                f"an {tensor.storage} needs {counted(rank, 'storage dimension')}, then 1, 2 or 4 "
                f"lanes; the layout of '{self.name}' gives {dims}",
                path,
            )
