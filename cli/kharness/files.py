"""Files that kharness writes: a reader sees the old content or the new, never part of either."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return Path(os.environ.get("KHARNESS_CACHE_DIR") or platformdirs.user_cache_dir("kharness"))


def write_atomically(path: Path, content: bytes) -> None:
    if path.exists() and not path.is_file():  # a pipe or /dev/stdout must not be replaced
        path.write_bytes(content)
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.urandom(6).hex()}")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
