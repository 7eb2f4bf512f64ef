"""The shape of a catalogue. The same models validate files and give the JSON Schema."""

import math
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from kharness.catalogue.checks import Check
from kharness.languages.registry import Backend

T = TypeVar("T")
Expression = bool | int | float | str
Expressions = list[Expression] | Expression
Text = Annotated[
    str, BeforeValidator(lambda v: str(v) if type(v) in (int, float) else v, str | float)
]


Special = Annotated[
    Literal["nan", "inf", "-inf", "denormal"],
    BeforeValidator(lambda v: str(v) if type(v) is float and not math.isfinite(v) else v),
]


class _OrOne:
    """Tells editors that a list's only item may stand for the list."""

    @staticmethod
    def __get_pydantic_json_schema__(core: Any, handler: Any) -> dict[str, Any]:
        listed = handler(core)
        return {"anyOf": [listed, listed["items"]]}


Several = Annotated[list[T], BeforeValidator(lambda v: v if isinstance(v, list) else [v]), _OrOne]


class Model(BaseModel):
    model_config = ConfigDict(
        extra="forbid", strict=True, frozen=True, defer_build=True, use_attribute_docstrings=False
    )


def key(description: str, default: Any = None, alias: str | None = None) -> Any:
    return Field(default, description=description, alias=alias)


class RangeModel(Model):
    min: int | float
    max: int | float
    step: int | float | None = key("Distance between values; 1 for whole numbers")


class DataModel(Model):
    min: Expression | None = key("Smallest generated value")
    max: Expression | None = key("Largest generated value")
    special: Several[Special] = key("Values to sprinkle in", [])
    file: Text | None = key("A .npy or .npz file, or a raw dump, that holds the values")
    member: Text | None = key("Which array of a .npz file")


class FileModel(Model):
    file: Text = key("A .npy or .npz file, or a raw dump, that holds the values", ...)
    member: Text | None = key("Which array of a .npz file")


class ToleranceModel(Model):
    exact: Expression = key("Allow no error", False)
    ulp: Expression | None = key("Units in the last place of the output type")
    rtol: Expression | None = key("Share of the expected value")
    atol: Expression | None = key("Absolute error")
    bound: Text | None = key("Python giving a limit per element; also sees expected and eps")
    precision: Text | None = key("The float type whose rounding the limit follows")
    factor: Expression | None = key("Multiplies the default limit")


class ValuesModel(Model):
    """The keys that a tensor and a struct's field share."""

    shape: Expressions | None = key("Logical shape, outermost axis first")
    dtype: Text | None = key("float32, float16, uint8, ...")
    prefill: Expression | list[Any] | None = key("What an output holds before the launch")
    data: DataModel | list[Any] | Expression | None = key("A range, a file, values or Python")
    tolerance: ToleranceModel | Literal["exact"] | None = key("The error allowed")


class FieldModel(ValuesModel):
    offset: Expression | None = key("Bytes from the start of the struct; by default as in C")
    align: Expression | None = key("Bytes that its offset is a multiple of, such as 16 for float4")


class TensorModel(ValuesModel):
    fields: dict[str, FieldModel | Text] = key("A struct's fields, such as qs: int8[32]", {})
    itemsize: Expression | None = key("Bytes from one struct to the next; by default as in C")
    strides: Expressions | None = key("Elements between neighbours on each axis; 0 broadcasts")
    offset: Expression | None = key("Elements before it in its buffer")
    within: Text | None = key("The tensor whose buffer it shares")
    role: Literal["input", "output", "inout", "scratch"] = key("How the kernel uses it", "input")
    axes: list[str] = key("Axis names, for the layout and for reports", [])
    padding: list[Expressions] | str | None = key("A [before, after] pair per logical axis")
    layout: Text | None = key("Axes in storage order, such as '(n h) (c/4 w) c%4'")
    storage: Text = key("buffer, or a kind of image such as image2d", "buffer")
    filter: Literal["nearest", "linear"] = key("Filter of a GL sampler", "nearest")
    pad_value: Expression | None = key("What padding holds: a number or finite")
    lane_value: Expression | None = key("What unused lanes hold: a number or finite")
    pad_writable: Expression = key("Whether the kernel may write into the padding", False)
    when: Expression = key("The tensor exists only where this holds", True)


class XfailModel(Model):
    reason: Text = key("Why the failure is expected", ...)
    device: Text | None = key("Only on devices whose name contains this")
    when: Expression = key("Only where this holds", True)
    kind: str | None = key("Only findings of this kind")


class LaunchModel(Model):
    """The keys that a case and a stage share."""

    name: Text | None = key("The name in ids and reports")
    source: Several[Text] = key("The source file, or several to join in order", [])
    kernel: Text | None = key("The OpenCL entry point")
    defines: dict[str, Expression | None] = key("Macros; false or null leaves one out", {})
    includes: Several[Text] = key("Folders searched by #include", [])
    prelude: Several[Text] = key("Source text placed before the file", [])
    options: Several[Text] = key("OpenCL build options", [])
    glsl: Text = key("GLSL version for a shader that has none", "430")
    symbol: Text | None = key("The variable that holds the kernel in a C++ file")
    isolate: Expression = key("Build the kernel without the file's other kernels", False)
    args: dict[str, Any] = key("Argument, uniform or block name to expression", {})
    convention: Literal["arm"] | None = key("Binds tensor descriptors by their field names")
    types: dict[str, Text] = key("Typedef or struct name to OpenCL type", {})
    signature: list[Text] | None = key("Declarations, for a driver that reports none")
    global_size: Expressions | None = key("Launch size in work-items", alias="global")
    local: Expressions | None = key("Work-group size")
    groups: Expressions | None = key("Launch size in work-groups")
    repeat: dict[str, Expression] = key("Index name to number of launches", {})


class StageModel(LaunchModel):
    when: Expression = key("The stage runs only where this holds", True)


class CaseModel(LaunchModel):
    description: Text | None = key("Free text")
    tags: Several[Text] = key("Words that --tag selects", [])
    backend: Backend | None = key("The API that runs the kernel")
    params: dict[str, RangeModel | list[Any] | Expression | None] = key("A list is a sweep", {})
    sets: list[dict[str, RangeModel | list[Any] | Expression | None]] = key(
        "Explicit combinations of parameters", []
    )
    let: dict[str, Any] = key("Derived values", {})
    where: Several[Expression] = key("Conditions that a variant must meet", [])
    domain: dict[str, RangeModel | list[Any]] = key("Values for fuzzing and shrinking", {})
    tensors: dict[str, TensorModel] = key("The kernel's memory", {})
    stages: list[StageModel] = key("Launches that share the tensors, in order", [])
    references: dict[str, Text] = key("Alias to Python file, or to an importable module", {})
    expect: dict[str, Text | FileModel] = key("Per output, a NumPy expression or a file", {})
    check: dict[str, Text] = key("Per output, Python that is true if the actual values do", {})
    requires: dict[str, Expression] | Several[Text] = key("Device features needed", [])
    xfail: Several[XfailModel | str] = key("Expected failures, with their reasons", [])
    deterministic: Expression = key("false lets identical runs differ", True)
    checks: dict[Check, Expression] = key("false turns a check or a warning off", {})


class CatalogueModel(CaseModel):
    """A kharness catalogue. Any case key may stand at the top as a default."""

    version: Literal[1, 2] | None = key("The format's version; a base needs none")
    extends: Text | None = key("A file, or bundled:NAME, whose defaults come before these")
    cases: list[CaseModel] = key("What is run; a base needs none", [])
