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
_WIDEST_VECTOR = 16  # scalars; a multiple of it keeps any pointer to vectors aligned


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
        inner = f"{_WIDEST_VECTOR} * {pad}" if self.element.needs_alignment else pad
        if self.strides or self.may_have_strides:
            keys.append(f"padding: {self._padding(pad, inner)}")
        if self.has_offset and not self.strides:
            keys.append(f"offset: {inner}")
        yield from map(comment, self.notes)
        if len(line := f"{name}: {{{', '.join(keys)}}}") <= _LINE:
            yield line
        else:
            yield from (f"{name}:", *(f"  {key}" for key in keys))

    def _shape(self) -> str:
        if not self.strides:
            return PLACEHOLDER
        return f"[{', '.join([PLACEHOLDER] * (self.strides + 1))}]"

    def _padding(self, pad: str, inner: str) -> str:
        if self.may_have_strides:
            if inner != pad:
                self.notes.append(f"padding: {inner} keeps its vectors aligned")
            return PLACEHOLDER
        # Padded rows change every stride. Some kernels rightly take the outer axes for one.
        pairs = [f"[{pad if self.has_offset else 0}, 0]", *["[0, 0]"] * (self.strides - 1)]
        pairs.append(f"[0, {inner}]")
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
        if element.spacing and self.slot.kind == "buffer":
            self.notes.append(f"shape: in scalars; {element.spacing}")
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
    if slot.qualifiers & _READ_ONLY and not use.writes:
        return "input"
    if use.is_idle:  # to write it may be just what the kernel has forgotten
        return PLACEHOLDER
    if slot.qualifiers & _WRITE_ONLY:
        return "output"
    if use.writes:
        return "inout" if use.reads else "output"
    return PLACEHOLDER if use.is_lost else "input"
