"""What every device must do, in this process, in another and behind the agent."""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from kharness.devices import protocol
from kharness.devices.protocol import Buffer, DeviceRequest, Dispatch, Image, Range
from kharness.devices.registry import APIS, SANITIZERS, open_device
from piped import REAL_DEVICES, PipeDevice

STUB = (sys.executable, str(Path(__file__).with_name("stub.py")))
KERNEL = """
__attribute__((reqd_work_group_size(2, 1, 1)))
kernel void k(global const float *src, global float *dst, float gain) {
    dst[get_global_id(0)] = gain * src[get_global_id(0)];
}"""
SHADER = """#version 430
layout(local_size_x = 2) in; uniform float gain;
layout(std430) buffer src { float a[]; }; layout(std430) buffer dst { float b[]; }; void main() {
    b[gl_GlobalInvocationID.x] = gain * a[gl_GlobalInvocationID.x];
}"""
FOR_VULKAN = """#version 450
layout(local_size_x = 2) in; layout(constant_id = 0) const float gain = 1;
layout(binding = 0) buffer src { float a[]; }; layout(binding = 1) buffer dst { float b[]; };
void main() { b[gl_GlobalInvocationID.x] = gain * a[gl_GlobalInvocationID.x]; }"""
SOURCES = {"opencl": KERNEL, "oclgrind": KERNEL, "gl": SHADER, "stub": KERNEL}
SOURCES |= {"vulkan": FOR_VULKAN, "vk-layer": FOR_VULKAN}
ALIGNED = 1024


class Subject(NamedTuple):
    device: protocol.Device
    source: str

    def buffer(self, values):
        handle = self.device.allocate(Buffer(values.nbytes))
        if (memory := self.device.shared(handle)) is None:
            self.device.write(handle, values.view(np.uint8).data)
        else:
            memory[:] = values.view(np.uint8).data
        return Range(handle, 0, values.nbytes)

    def values(self, whole):
        found = np.empty(whole.size, np.uint8)
        if (memory := self.device.shared(whole.allocation)) is None:
            self.device.read(whole.allocation, found.data)
        else:
            found[:] = memory
        return found.view(np.float32).tolist()

    def call(self, built, src, dst, gain, work_items=(4,), parameters=None):
        (entry,) = built.entries
        given = {"src": src, "dst": dst, "gain": np.float32(gain).tobytes()}
        parameters = parameters or self.device.reflect(built.program, entry).parameters
        values = tuple(given[parameter.name] for parameter in parameters)
        return Dispatch(built.program, entry, values, work_items, (2, 1)[: len(work_items)])


def route(api, agent):
    marks = [pytest.mark.needs(api)] if api not in ("opencl", "stub") else []
    return pytest.param((api, agent), marks=marks, id=f"{api}-{'piped' if agent else 'direct'}")


# A sanitizer must be its process's only platform, so it is never opened in this one.
ROUTES = [route(api, ()) for api in APIS if api not in SANITIZERS.values()]
ROUTES += [*(route(api, REAL_DEVICES) for api in APIS), route("stub", STUB)]
ROUTES += [pytest.param(("opencl", "local"), id="opencl-agent")]


@pytest.fixture(scope="module", params=ROUTES)
def subject(request):
    api, agent = request.param
    if agent == "local":
        return Subject(open_device(DeviceRequest(api, remote=agent)), SOURCES[api])
    wanted = DeviceRequest(api)
    return Subject(PipeDevice(agent, wanted) if agent else open_device(wanted), SOURCES[api])


@pytest.fixture(scope="module")
def built(subject):
    return subject.device.compile(subject.source, ())


def numbers(count=4):
    return np.arange(1, count + 1, dtype=np.float32)


def test_it_says_what_it_is(subject):
    description = subject.device.describe()
    assert description.identity.name and description.identity.driver
    assert "images" in description.features


def test_it_reflects_names_kinds_and_the_required_group_size(subject, built):
    interface = subject.device.reflect(built.program, *built.entries)
    kinds = {parameter.name: parameter.kind for parameter in interface.parameters}
    assert kinds == {"src": "buffer", "dst": "buffer", "gain": "value"}
    assert interface.group_size == (2, 1, 1)


def test_a_build_error_has_the_line_and_leaves_the_device_usable(subject):
    with pytest.raises(protocol.BuildError, match=r"\b4\b.*oops"):
        subject.device.compile(subject.source.replace("gain *", "oops *"), ())
    assert subject.device.compile(subject.source, ()).entries


def test_dispatches_run_in_order_and_see_each_others_writes(subject, built):
    a, b, c = (subject.buffer(numbers()) for _ in range(3))
    calls = [subject.call(built, a, b, 2), subject.call(built, b, c, 5)]
    completion = subject.device.dispatch(calls)
    assert [subject.values(one) for one in (a, b, c)] == [
        (numbers() * factor).tolist() for factor in (1, 2, 10)
    ]
    assert (completion.seconds >= 0, completion.reports) == (True, ())


def test_two_ranges_may_share_an_allocation_and_the_rest_of_it_is_kept(subject, built):
    before = numbers(3 * ALIGNED // 4)
    whole = subject.buffer(before)
    src, dst = (Range(whole.allocation, offset, 16) for offset in (ALIGNED, 2 * ALIGNED))
    subject.device.dispatch([subject.call(built, src, dst, 3)])
    before[ALIGNED // 2 :][:4] = 3 * before[ALIGNED // 4 :][:4]
    assert subject.values(whole) == before.tolist()


@pytest.mark.parametrize("kind", protocol.IMAGE_KINDS)
@pytest.mark.parametrize(
    ("channels", "dtype", "stored"),
    [
        (4, "float32", "f4"),
        (4, "float16", "f2"),
        (1, "uint8", "u1"),
        (4, "unorm8", "u1"),
        (4, "snorm8", "i1"),
        (1, "unorm16", "u2"),
        (4, "snorm16", "i2"),
    ],
)
def test_an_image_keeps_its_bytes(subject, kind, channels, dtype, stored):
    extent = (5, 3, 2)[: int(kind[5]) + kind.endswith("array")]
    image = Image(extent, channels, dtype, kind=kind)
    if subject.source == SHADER and kind.startswith("image1d"):
        with pytest.raises(protocol.Unsupported, match="only image2d, image2d_array, image3d"):
            subject.device.allocate(image)
        return
    content = np.arange(np.prod(extent) * channels).astype(stored)
    if content.dtype.kind == "i":
        content += np.iinfo(stored).min
    content = content.view(np.uint8)
    handle, found = subject.device.allocate(image), np.zeros_like(content)
    subject.device.write(handle, content.data)
    subject.device.read(handle, found.data)
    subject.device.release(handle)
    assert found.tolist() == content.tolist()


def test_a_saved_program_runs_with_the_interface_of_its_source(subject, built):
    device = subject.device
    with pytest.raises(protocol.BuildError):
        device.load(b"rubbish" * 20, ())
    if device.describe().fingerprint:
        parameters = device.reflect(built.program, *built.entries).parameters
        loaded = device.load(device.save(built.program), ())
        src, dst = subject.buffer(numbers()), subject.buffer(numbers())
        device.dispatch([subject.call(loaded, src, dst, 7, parameters=parameters)])
        assert subject.values(dst) == [7, 14, 21, 28]


def test_a_refused_launch_or_allocation_leaves_the_device_usable(subject, built):
    src, dst = subject.buffer(numbers()), subject.buffer(numbers())
    with pytest.raises(protocol.LaunchRefused):
        subject.device.dispatch([subject.call(built, src, dst, 1, work_items=(3, 1 << 30))])
    with pytest.raises((protocol.Unsupported, MemoryError)):
        subject.device.allocate(Buffer(1 << 50))
    subject.device.dispatch([subject.call(built, src, dst, -1)])
    assert subject.values(dst) == [-1, -2, -3, -4]
