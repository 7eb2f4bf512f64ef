"""What the cache of programs drops when it is full."""

import os

import pytest

from kharness.devices.protocol import Interface
from kharness.languages.language import Kernel
from kharness.launch.cache import BinaryCache, SavedProgram

LIMIT = 200_000


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("KHARNESS_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("KHARNESS_MAX_CACHE_BYTES", str(LIMIT))
    return BinaryCache()


def program(*keys, size=20_000):
    return SavedProgram(bytes(size), dict.fromkeys(keys, Kernel(1, "k", Interface(None))))


def let_time_pass(cache):
    """File times are too coarse to tell one call from the next."""
    for file in cache.folder.iterdir():
        os.utime(file, (0, file.stat().st_mtime - 60))


def test_a_program_in_use_outlives_newer_ones_under_all_its_keys(cache):
    cache.store(program("used", "of_its_batch"))
    for number in range(30):
        let_time_pass(cache)
        cache.store(program(f"once{number}"))
        assert cache.find("used")
    assert cache.find("of_its_batch") == program("used", "of_its_batch")
    assert [number for number in range(30) if cache.find(f"once{number}")] == [*range(24, 30)]


def test_a_program_that_cannot_fit_pushes_nothing_out(cache):
    cache.store(program("small"))
    let_time_pass(cache)
    cache.store(program("huge", size=LIMIT))
    assert (cache.find("small"), cache.find("huge")) == (program("small"), None)


def test_the_keys_of_small_batches_count_towards_the_limit(cache):
    for batch in range(20):
        cache.store(program(*(f"key{batch}_{number}" for number in range(8)), size=10))
        assert len(list(cache.folder.iterdir())) * 4096 <= LIMIT


def test_a_file_that_has_gone_does_not_stop_the_pruning(cache):
    cache.folder.mkdir()
    (cache.folder / "gone.ref").symlink_to("nowhere")
    for number in range(20):
        cache.store(program(f"key{number}"))
    assert sum(file.lstat().st_size for file in cache.folder.iterdir()) <= LIMIT
