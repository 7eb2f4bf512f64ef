"""Each side checks what the other sends, and memory crosses unchanged and small."""

import os
import random
import sys
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kharness.devices.opencl import remote
from kharness.devices.protocol import Buffer, DeviceLost, DeviceRequest, Dispatch, LinkLost, Range
from kharness.devices.registry import open_device
from kharness.devices.remote import patches
from kharness.devices.remote.link import Link
from kharness.devices.remote.wire import HEADER, Fields, Notice, Verb, encoded

GREETING = b"kharness agent 1\n"


@pytest.fixture(scope="module")
def connect(sanitized):
    def connected():
        with patch.dict(os.environ, sanitized):
            return open_device(DeviceRequest("opencl", remote="local"))

    return connected


@pytest.fixture(scope="module")
def device(connect):
    with closing(connect()) as opened:
        yield opened


@pytest.fixture(scope="module")
def agent(device, sanitized):
    return str(next(Path(sanitized["KHARNESS_CACHE_DIR"], "agent").iterdir()))


def saying(content):
    program = f"import os, sys; os.write(1, {content!r}); sys.stdin.buffer.read()"
    return [sys.executable, "-c", program]


@pytest.mark.parametrize(
    ("said", "words"),
    [
        (b"kharness agent 99\n", "of version 99, and this host needs 1"),
        (b"kharness agent 1\r\n", "alters line ends"),
        (GREETING + HEADER.pack(2**32 - 1, Notice.ANSWER), "garbled"),
        (GREETING + HEADER.pack(0, 77), "garbled"),
        (GREETING + HEADER.pack(1, Notice.ANSWER) + b"x", "shorter than its fields"),
        (
            GREETING + HEADER.pack(16, Notice.ANSWER) + encoded([0, 2**60]),
            "shorter than its fields",
        ),
    ],
)
def test_the_host_refuses_a_wrong_agent(said, words):
    with pytest.raises(LinkLost, match=words), closing(Link(saying(said), id)) as link:
        answer = link.wait(link.post(Verb.LIST))
        answer.number(), answer.blob()


@pytest.mark.parametrize("word", [0, -8, 2**40])
def test_the_host_refuses_an_agent_with_no_real_word_size(word):
    said = GREETING + HEADER.pack(16, Notice.ANSWER) + encoded([0, word])
    with (
        patch.object(remote, "start_agent", lambda *_: Link(saying(said), id)),
        pytest.raises(LinkLost, match=f"its size_t has {word} bytes"),
    ):
        remote.devices(DeviceRequest("opencl", remote="local"))


def test_the_agent_refuses_another_version(agent):
    with pytest.raises(LinkLost, match="this is version 1 of kharness's agent"):
        Link([agent, "2", "60"], id)


@pytest.mark.parametrize(
    ("verb", "content", "words"),
    [
        (99, b"", "unknown verb"),
        (Verb.LIST, b"abc", "shorter than its fields"),
        (Verb.BEGIN, b"abc", "longer than its fields"),
        (Verb.SAVE, encoded([77]), "unknown handle"),
        (Verb.SAVE, encoded([1]), "unknown handle"),
        (Verb.COMPILE, encoded([9, 0, b"", b"no end"]), "has no end"),
        (Verb.READ, encoded([1, 0, 5]), "out of range"),
        (Verb.WRITE, encoded([1, 0, 1]) + b"\2" + encoded([b"", b"short"]), "shorter"),
    ],
)
def test_the_agent_refuses_a_wrong_request(connect, verb, content, words):
    with closing(connect()) as device, pytest.raises(LinkLost, match=words):
        device.allocate(Buffer(1024))
        device._link.wait(device._link.post(verb, content))


def test_the_agent_refuses_a_huge_request(connect):
    with closing(connect()) as device, pytest.raises(LinkLost, match="too large"):
        device._link._unsent.append(memoryview(HEADER.pack(2**32 - 1, Verb.WRITE)))
        device.compile("", ())


def test_damaged_requests_never_make_the_agent_touch_wrong_memory(connect):
    """AddressSanitizer is the judge, when `sanitized` ends."""
    chance, refused = random.Random(0), 0
    sound = {
        Verb.WRITE: encoded([1, 1, 2]) + b"\1\2" + encoded([bytes(8), bytes(256)]),
        Verb.READ: encoded([1, 0, 4]),
    }
    for _ in range(12):
        with closing(connect()) as device:
            device.allocate(Buffer(1000))
            try:
                for verb in chance.choices(list(sound), k=20):
                    content = bytearray(sound[verb])
                    content[chance.randrange(min(44, len(content)))] ^= 1 << chance.randrange(8)
                    device._link.wait(device._link.post(verb, bytes(content)))
            except DeviceLost as error:
                refused += "gave up" in str(error)
    assert refused == 12


PIECES = st.lists(st.tuples(st.integers(0, 900), st.binary(min_size=1, max_size=9)), min_size=1)


@given(st.integers(1, 3000), st.lists(PIECES, min_size=1, max_size=3))
@settings(derandomize=True, deadline=None, max_examples=60)
def test_any_run_of_writes_arrives(device, size, contents):
    handle, found = device.allocate(Buffer(size)), bytearray(size)
    for pieces in contents:
        content = b"".join(piece * count for count, piece in pieces).ljust(size, b"x")[:size]
        device.write(handle, memoryview(content))
        device.read(handle, memoryview(found))
        assert found == content
    device.release(handle)


def test_a_change_anywhere_in_a_large_buffer_comes_back(device):
    size = 3 * 2**20 + 5
    content = np.random.default_rng(0).integers(0, 255, size, np.uint8)
    built = device.compile("kernel void k(global uchar *x, int at) { x[at] += 1; }", ())
    handle, found = device.allocate(Buffer(size)), np.zeros_like(content)
    places = [0, 255, 256, 2**20 - 1, 2**20, size - 1]
    values = ((Range(handle, 0, size), np.int32(at).tobytes()) for at in places)
    device.write(handle, content.data)
    device.dispatch([Dispatch(built.program, "k", one, (1,), None) for one in values])
    device.read(handle, found.data)
    assert np.flatnonzero(found != content).tolist() == places


def test_poison_and_repeated_data_hardly_cross():
    data = np.random.default_rng(0).random(4096, np.float32)
    first, second = (
        patches.as_blocks(np.concatenate([guard, data, guard]).data)
        for guard in (np.full(4096, fill, np.float32) for fill in (np.nan, 1e30))
    )
    assert len(patches.patch(np.zeros_like(first), first)) < 1.1 * data.nbytes
    assert len(patches.patch(first, second)) < 0.1 * data.nbytes


@pytest.mark.parametrize("content", [b"\2" + encoded([b"", b"x"]), b"\7" + encoded([b"", b""])])
def test_the_host_refuses_a_patch_that_does_not_fit(content):
    with pytest.raises(LinkLost, match="does not fit"):
        patches.apply(Fields(content), patches.empty_blocks(1))
