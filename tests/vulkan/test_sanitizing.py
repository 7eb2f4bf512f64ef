"""What `--sanitize` finds that an old validation layer alone would not."""

import pytest


@pytest.mark.needs("vk-layer")
def test_a_stray_atomic_is_found(run_all, shader):
    """Its kind depends on the layer's version."""
    words = "layout(binding = 1) buffer Words { uint words[]; };"
    source = shader("dst[i] = src[i]; atomicOr(words[i + PAST], 0u);", words)
    keys = "params: {PAST: [0, 8]}\ndefines: {PAST: $PAST}"
    sound, faulty = run_all(source, keys, sanitize=True)
    assert (sound.status, faulty.status) == ("pass", "fail")
    assert "outside" in faulty.findings[0].message
