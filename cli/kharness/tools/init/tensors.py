"""One tensor of a draft."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from kharness.catalogue.placeholders import PLACEHOLDER
from kharness.languages.declarations import Slot
from kharness.tools.init.elements import Element
from kharness.tools.init.flow import Use
from kharness.tools.init.yaml_text import comment, scalar

_READ_ONLY = {"const", "constant", "read_only", "readonly"}
_WRITE_ONLY = {"write_only", "writeonly"}
_IMAGE_AXES = {
    "image1d": "width",
    "image1d_buffer": "width",
    "image1d_array": "layers, width",
    "image2d": "height, width",
    "image2d_array": "layers, height, width",
    "image3d": "depth, height, width",
}
_LINE = 72


@dataclass
class TensorDraft:
    slot: Slot
    element: Element
    role: str
    strides: int = 0
    """How many strides the kernel is given, not counting the innermost."""
    has_offset: bool = False
    may_have_strides: bool = False
    """Whether the kernel takes strides that could be this tensor's."""
    notes: list[str] = field(default_factory=list)

    @property
    def is_padded(self) -> bool:
        return bool(self.strides or self.has_offset or self.may_have_strides)

    def lines(self, name: str, pad: str, dtypes: Mapping[str, str]) -> Iterator[str]:
        """`pad` is the parameter for padding, and `dtypes` has the one for each type macro."""
        keys = [f"shape: {self._shape()}", self._content(dtypes)]
        if self.role != "input":
            keys.append(f"role: {self.role}")
        if self.role == PLACEHOLDER:
            self.notes.append("role: input, output or inout")
        if self.slot.kind != "buffer":
            keys.append(f"storage: {self._storage()}")
        if self.is_padded:
            keys.append(f"padding: {self._padding(pad)}")
        yield from map(comment, self.notes)
        if len(line := f"{name}: {{{', '.join(keys)}}}") <= _LINE:
            yield line
        else:
            yield from (f"{name}:", *(f"  {key}" for key in keys))

    def _shape(self) -> str:
        if self.may_have_strides or not self.is_padded:
            return PLACEHOLDER
        return f"[{', '.join([PLACEHOLDER] * (self.strides + 1))}]"

    def _padding(self, pad: str) -> str:
        if self.may_have_strides:
            return PLACEHOLDER
        # Padded rows change every stride. Some kernels rightly take the outer axes for one.
        pairs = [f"[{pad if self.has_offset else 0}, 0]"]
        if self.strides:
            pairs += [*["[0, 0]"] * (self.strides - 1), f"[0, {pad}]"]
        return f"[{', '.join(pairs)}]"

    def _content(self, dtypes: Mapping[str, str]) -> str:
        element = self.element
        if element.fields:
            listed = (f"{scalar(name)}: {scalar(one)}" for name, one in element.fields.items())
            return f"fields: {{{', '.join(listed)}}}"
        if element.macro and element.macro not in dtypes:
            self.notes.append(f"dtype: that of the scalars in {element.macro}")
        elif element.note:
            self.notes.append(f"dtype: {element.note}")
        elif element.lanes > 1:
            self.notes.append(f"shape: in scalars, {element.lanes} to each of the kernel's vectors")
        if element.macro in dtypes:
            return f"dtype: ${dtypes[element.macro]}"
        return f"dtype: {element.dtype or PLACEHOLDER}"

    def _storage(self) -> str:
        if self.slot.kind not in _IMAGE_AXES:
            self.notes.append(f"storage: the kind of image that {self.slot.type} is")
            return PLACEHOLDER
        lanes = f", {self.slot.channels}" if self.slot.channels > 1 else ""
        axes = _IMAGE_AXES[self.slot.kind]
        self.notes.append(f"shape: [{axes}{lanes}], or any shape with 'axes' and 'layout'")
        return self.slot.kind


def role_of(slot: Slot, use: Use) -> str:
    is_unused = not (use.reads or use.writes or use.is_lost)
    if is_unused or (slot.qualifiers & _READ_ONLY and not use.writes):
        return "input"
    if slot.qualifiers & _WRITE_ONLY:
        return "output"
    if use.writes:
        return "inout" if use.reads else "output"
    return PLACEHOLDER if use.is_lost else "input"
