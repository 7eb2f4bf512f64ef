"""Writes main.c: a run's memory, builds, arguments and launches, as one would by hand."""

from collections.abc import Iterator

from kharness.devices.opencl.formats import format_names
from kharness.devices.protocol import Buffer, Dispatch, LocalMemory, Range, Sampler, Value
from kharness.languages.opencl.export.c_text import Names, comment, string
from kharness.languages.opencl.export.values import setting
from kharness.languages.recording import Recording, Step, Storage

_ALWAYS = "-cl-kernel-arg-info"  # as a device of kharness's own builds


class HostCode:
    """Every name that comes from a user has a prefix, which nothing in the fixed files has."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.files: dict[str, bytes] = {}
        names = Names()
        self.buffers = [names.new(f"mem_{one.name}") for one in recording.storage]
        self._kernels = [names.new(f"kernel_{one.name or one.entry}") for one in recording.steps]
        self.files["main.c"] = "\n".join([*self._lines(), ""]).encode()

    def _lines(self) -> Iterator[str]:
        recording = self.recording
        yield comment(recording.title)
        yield "// Build and run: cc *.c -o repro -ldl -lm && ./repro [DEVICE]"
        yield '#include "repro.h"\n'
        for name, storage in zip(self.buffers, recording.storage, strict=True):
            yield from self._buffer(name, storage)
        yield from (f"static cl_kernel {name};" for name in self._kernels)
        yield '\n#include "expected.h"\n'
        yield from _function("static void build(void)", self._build())
        if recording.storage:
            yield from _function("static void launch(void)", self._launch())
        yield from _function("int main(int argc, char **argv)", self._main())

    def _buffer(self, name: str, storage: Storage) -> Iterator[str]:
        file, memory = f"data/{name}.bin", storage.memory
        self.files[file] = b"".join(storage.contents)
        size, start = len(storage.contents[0]), storage.start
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
            text, options = step.program.text, " ".join((_ALWAYS, *step.program.options))
            file = sources.setdefault(text, f"kernel{_ordinal(len(sources))}.cl")
            self.files[file] = text.encode(errors="replace")
            if (file, options) not in programs:
                name = programs[file, options] = f"program{_ordinal(len(programs))}"
                yield f"cl_program {name} = build_program({string(file)}, {string(options)});"
            yield f"{kernel} = create_kernel({programs[file, options]}, {string(step.entry)});"

    def _launch(self) -> Iterator[str]:
        is_first = True
        for step, kernel in zip(self.recording.steps, self._kernels, strict=True):
            earlier = None
            for dispatch in step.dispatches:
                if not is_first:
                    yield ""
                yield from self._arguments(step, kernel, dispatch, earlier)
                yield from self._enqueue(kernel, dispatch)
                earlier, is_first = dispatch, False

    def _arguments(
        self, step: Step, kernel: str, dispatch: Dispatch, earlier: Dispatch | None
    ) -> Iterator[str]:
        """Those that differ from the earlier launch's."""
        for index, (parameter, value) in enumerate(
            zip(step.parameters, dispatch.values, strict=True)
        ):
            if earlier and earlier.values[index] == value:
                continue
            target = f"{kernel}, {index}"
            if isinstance(value, bytes):
                first, *rest = setting(target, value, parameter.declared, step.types)
            else:
                first, rest = self._object(target, value), []
            yield f"{first}  {comment(str(parameter))}"
            yield from rest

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

    def _main(self) -> Iterator[str]:
        recording = self.recording
        yield "const Test test = {"
        yield f"    .title = {string(recording.title)},"
        yield f"    .timeout = {min(recording.timeout, 1e9):g},"
        yield "    .build = build,"
        if recording.storage:
            yield "    .launch = launch,"
        yield f"    .buffers = (Buffer *[]){{{''.join(f'&{n}, ' for n in self.buffers)}NULL}},"
        yield "    .regions = REGIONS,"
        yield "    .checks = CHECKS,"
        yield "    .unjudged = UNJUDGED,"
        yield "};"
        yield "return reproduce(&test, argc, argv);"


def _function(head: str, body: Iterator[str]) -> Iterator[str]:
    yield f"{head} {{"
    yield from (f"    {line}".rstrip() for line in body)
    yield "}" if "main" in head else "}\n"


def _listed(numbers: tuple[int, ...]) -> str:
    return ", ".join(map(str, numbers))


def _ordinal(earlier: int) -> str:
    return f"_{earlier + 1}" if earlier else ""
