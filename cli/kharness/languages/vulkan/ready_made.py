"""A compiled module as a line of text, so that it is hashed, sent and saved as any source is."""

import re

from kharness.devices.vulkan.spirv.numbers import MAGIC

_LINE = re.compile(r"^#pragma kharness_spirv ([0-9a-f]+)$", re.MULTILINE)


def as_text(content: bytes) -> str | None:
    """None if the content is no SPIR-V."""
    return f"#pragma kharness_spirv {content.hex()}" if content.startswith(MAGIC) else None


def module_in(text: str) -> bytes | None:
    found = _LINE.search(text)
    return bytes.fromhex(found[1]) if found else None
