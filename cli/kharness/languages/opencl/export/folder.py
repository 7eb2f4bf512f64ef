"""All the files of an exported program."""

from collections.abc import Iterator
from importlib.resources import files

from kharness.devices.opencl import numbers
from kharness.languages.opencl.export.expected_code import ExpectedCode
from kharness.languages.opencl.export.host_code import HostCode
from kharness.languages.recording import Recording

_FIXED = {
    "devices/opencl/c": ("opencl.h", "opencl.c", "memory.h", "memory.c"),
    "languages/opencl/export/c": ("repro.h", "host.c", "judge.c", "run.c", "oclgrind.c"),
}
_CONSTANTS = {
    "CL_": numbers.CHANNEL_ORDERS | numbers.CHANNEL_TYPES,
    "CL_ADDRESS_": numbers.ADDRESSING_MODES,
    "CL_FILTER_": numbers.FILTER_MODES,
}


def program_files(recording: Recording) -> dict[str, bytes]:
    fixed = {
        name: files("kharness").joinpath(f"{folder}/{name}").read_bytes()
        for folder, names in _FIXED.items()
        for name in names
    }
    fixed["constants.h"] = "\n".join([*_constants(), ""]).encode()
    own: dict[str, bytes] = {}
    layouts = [recording, *recording.alternatives]
    for number, layout in enumerate(layouts, 1):
        host = HostCode(layout, number, len(layouts))
        own |= ExpectedCode(layout, host.buffers, number).files | host.files
    return fixed | own


def _constants() -> Iterator[str]:
    yield "// OpenCL's constants for images and samplers, and the names of its errors."
    yield "#pragma once\n"
    for prefix, values in _CONSTANTS.items():
        yield from (f"#define {prefix}{name} 0x{value:X}" for name, value in values.items())
    errors = (f'    F({code}, "CL_{name}")' for code, name in numbers.ERRORS.items())
    yield " \\\n".join(["\n#define OPENCL_ERRORS(F)", *errors])
