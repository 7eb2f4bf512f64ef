"""Writes main.c: a run's memory, builds, arguments and launches, as one would by hand."""

from collections.abc import Iterator, Sequence

from kharness.devices.opencl.formats import format_names
from kharness.devices.opencl.programs import WITH_ARGUMENTS
from kharness.devices.protocol import Buffer, Dispatch, LocalMemory, Range, Sampler, Value
from kharness.languages.opencl.export.c_text import Names, comment, ordinal, string
from kharness.languages.opencl.export.values import counting, setting
from kharness.languages.recording import BUILD, Recording, Step, Storage

_SHORTEST_LOOP = 4


class HostCode:
    """Every name that comes from a user has a prefix, which nothing in the fixed files has."""

    def __init__(self, recording: Recording, layout: int, layouts: int) -> None:
        """`layout` counts from 1. Each after the first has a file of its own."""
        self.recording, self._layout, self._layouts = recording, layout, layouts
        self.files: dict[str, bytes] = {}
        names = Names()
        self.buffers = [names.new(f"mem_{one.name}") for one in recording.storage]
        self._kernels = [names.new(f"kernel_{one.name or one.entry}") for one in recording.steps]
        file = "main.c" if layout == 1 else f"layout_{layout}.c"
        self.files[file] = "\n".join([*self._lines(), ""]).encode()

    def _lines(self) -> Iterator[str]:
        recording = self.recording
        yield comment(recording.title)
        yield f"// Build and run: {BUILD} && ./repro [DEVICE]"
        yield '#include "repro.h"\n'
        for name, storage in zip(self.buffers, recording.storage, strict=True):
            yield from self._buffer(name, storage)
        yield from (f"static cl_kernel {name};" for name in self._kernels)
        yield f'\n#include "expected{ordinal(self._layout)}.h"\n'
        yield from _function("static void build(void)", self._build())
        if recording.storage:
            yield from _function("static void launch(void)", self._launch())
        if self._layout < self._layouts:
            yield f"extern const Test test_{self._layout + 1};  // in layout_{self._layout + 1}.c"
        yield f"const Test test{ordinal(self._layout)} = {{"
        yield from (f"    .{field}," for field in self._test())
        yield "};"
        if self._layout == 1:
            yield "\nint main(int argc, char **argv) {"
            yield "    return reproduce(&test, argc, argv);"
            yield "}"

    def _buffer(self, name: str, storage: Storage) -> Iterator[str]:
        file, memory = f"data{ordinal(self._layout)}/{name}.bin", storage.memory
        self.files[file] = b"".join(storage.contents)
        size, start = len(storage.contents[0]), storage.start
        if start:
            yield f"// {storage.nbytes} bytes of data from byte {start}, between two guard zones."
        yield f"static Buffer {name} = {{"
        yield f"    .name = {string(storage.name)},"
        yield f"    .file = {string(file)},"
        if isinstance(memory, Buffer):
            yield f"    .shape = {{.size = {size}}},"
        else:
            order, stored = format_names(memory)
            yield f"    .shape = {{.image_type = CL_MEM_OBJECT_{memory.storage.upper()},"
            yield f"              .format = {{CL_{order}, CL_{stored}}},"
            yield f"              .extent = {{{_listed((*memory.extent, 1, 1)[:3])}}},"
            yield f"              .size = {size}, .front = {start}, .rear = {memory.guards[1]}}},"
        yield "};\n"

    def _build(self) -> Iterator[str]:
        yield from (f"require_feature({string(name)});" for name in self.recording.requires)
        if self.recording.subgroup_size:
            yield 'require_feature("subgroups");'
        sources: dict[str, str] = {}
        programs: dict[tuple[str, str], str] = {}
        for step, kernel in zip(self.recording.steps, self._kernels, strict=True):
            text, options = step.program.text, " ".join((WITH_ARGUMENTS, *step.program.options))
            file = sources.setdefault(text, f"kernel{ordinal(len(sources) + 1)}.cl")
            self.files[file] = text.encode(errors="replace")
            if (file, options) not in programs:
                name = programs[file, options] = f"program{ordinal(len(programs) + 1)}"
                yield f"cl_program {name} = build_program({string(file)}, {string(options)});"
            yield f"{kernel} = create_kernel({programs[file, options]}, {string(step.entry)});"

    def _launch(self) -> Iterator[str]:
        steps = self.recording.steps
        for step, kernel in zip(steps, self._kernels, strict=True):
            if step is not steps[0]:
                yield ""
            if len(steps) > 1:
                label = f"the kernel '{step.entry}'"
                if step.name not in (None, step.entry):
                    label += f" of stage '{step.name}'"
                yield f"begin_stage({string(label)});"
            yield from self._loop(step, kernel) or self._one_by_one(step, kernel)

    def _one_by_one(self, step: Step, kernel: str) -> Iterator[str]:
        earlier = None
        for dispatch in step.dispatches:
            if earlier:
                yield ""
            yield from self._arguments(step, kernel, dispatch, earlier)
            yield from self._enqueue(kernel, dispatch)
            earlier = dispatch

    def _loop(self, step: Step, kernel: str) -> list[str]:
        """No lines unless the launches differ only in integers that count up or down."""
        dispatches = step.dispatches
        sizes = {(one.work_items, one.group_size) for one in dispatches}
        if len(dispatches) < _SHORTEST_LOOP or len(sizes) > 1:
            return []
        before: list[str] = []
        inside: list[str] = []
        for index, parameter in enumerate(step.parameters):
            values = [one.values[index] for one in dispatches]
            if all(value == values[0] for value in values):
                before += self._argument(step, kernel, index, values[0])
            elif line := counting(f"{kernel}, {index}", values, parameter.declared, step.types):
                inside.append(f"{line}  {comment(str(parameter))}")
            else:
                return []
        inside += self._enqueue(kernel, dispatches[0])
        head = f"for (int64_t i = 0; i < {len(dispatches)}; i++) {{"
        return [*before, head, *(f"    {line}" for line in inside), "}"]

    def _arguments(
        self, step: Step, kernel: str, dispatch: Dispatch, earlier: Dispatch | None
    ) -> Iterator[str]:
        """Those that differ from the earlier launch's."""
        for index, value in enumerate(dispatch.values):
            if not earlier or earlier.values[index] != value:
                yield from self._argument(step, kernel, index, value)

    def _argument(self, step: Step, kernel: str, index: int, value: Value) -> Sequence[str]:
        target, parameter = f"{kernel}, {index}", step.parameters[index]
        if isinstance(value, bytes):
            first, *rest = setting(target, value, parameter.declared, step.types)
        else:
            first, rest = self._object(target, value), []
        return [f"{first}  {comment(str(parameter))}", *rest]

    def _object(self, target: str, value: Value) -> str:
        if isinstance(value, Range):
            name = self.buffers[value.allocation]
            if isinstance(self.recording.storage[value.allocation].memory, Buffer):
                return f"set_buffer({target}, &{name}, {value.offset}, {value.size});"
            return f"set_image({target}, &{name});"
        if isinstance(value, LocalMemory):
            return f"set_local({target}, {value.nbytes});"
        if isinstance(value, Sampler):
            normalised = "true" if value.normalized else "false"
            address, mode = value.address.upper(), (value.filter or "nearest").upper()
            return f"set_sampler({target}, {normalised}, CL_ADDRESS_{address}, CL_FILTER_{mode});"
        return f"set_null({target});"

    def _enqueue(self, kernel: str, dispatch: Dispatch) -> Iterator[str]:
        sizes, group = dispatch.work_items, dispatch.group_size
        shape = f"{len(sizes)}, SIZES({_listed(sizes)})"
        local = f"SIZES({_listed(group)})" if group else "NULL"
        if wanted := self.recording.subgroup_size:
            yield f"require_subgroup_size({kernel}, {len(sizes)}, {local}, {wanted});"
        yield f"enqueue({kernel}, {shape}, {local});"

    def _test(self) -> Iterator[str]:
        recording = self.recording
        yield f"title = {string(recording.title)}"
        if recording.layout:
            place = f"layout {self._layout} of {self._layouts}"
            yield f"layout = {string(f'{place}: {recording.layout}')}"
        if self._layout < self._layouts:
            yield f"alternative = &test_{self._layout + 1}"
        if recording.sanitizer_reports:
            reports = ", ".join(map(string, recording.sanitizer_reports))
            yield f"oclgrind_reports = (const char *const[]){{{reports}, NULL}}"
        yield f"timeout = {min(recording.timeout, 1e9):g}"
        yield "build = build"
        if recording.storage:
            yield "launch = launch"
        yield f"buffers = (Buffer *[]){{{''.join(f'&{name}, ' for name in self.buffers)}NULL}}"
        yield "regions = REGIONS"
        yield "checks = CHECKS"
        yield "unjudged = UNJUDGED"


def _function(head: str, body: Iterator[str]) -> Iterator[str]:
    yield f"{head} {{"
    yield from (f"    {line}".rstrip() for line in body)
    yield "}\n"


def _listed(numbers: tuple[int, ...]) -> str:
    return ", ".join(map(str, numbers))
