"""Barrier divergence in shaders is found without being asked for, or said to be unchecked."""

import pytest

SHADER = """#version 450
#ifdef NEVER
void idle() {}
#endif
#extension GL_ARB_shader_ballot : enable
layout(local_size_x = 16) in;
layout(binding = 0) buffer Src { float src[]; };
layout(binding = 1) buffer Dst { float dst[]; };
shared float tile[16];
#define SYNC memoryBarrierShared(); barrier()
#define ALIAS %s
void main() {
    uint i = gl_LocalInvocationID.x;
    if (i >= LEAVING) return;
    if (i < 8) tile[i] = src[i];
    SYNC;
    if (i < 8) dst[i] = tile[i];
}
"""
BACKENDS = [pytest.param(name, marks=pytest.mark.needs(name)) for name in ("gl", "vulkan")]


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_ordinary_run_finds_it_at_the_barriers_line(run_kernel, backend):
    keys = f"backend: {backend}\nparams: {{LEAVING: [16, 8]}}\ndefines: {{LEAVING: $LEAVING}}"
    sound, faulty = run_kernel(SHADER % "none", keys, file="k.comp")
    assert (sound.status, faulty.status) == ("pass", "fail")
    (finding,) = faulty.findings
    assert (finding.kind, finding.place.line) == ("barrier-divergence", 10)


@pytest.mark.needs("vk-layer")
@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("alias", "is_unchecked"), [("none", False), ("barrier", True)])
def test_sanitize_says_what_it_could_not_check(run_kernel, backend, alias, is_unchecked):
    keys = f"backend: {backend}\ndefines: {{LEAVING: 16}}"
    (result,) = run_kernel(SHADER % alias, keys, file="k.comp", sanitize=True)
    (warning,) = result.warnings
    assert (result.status, "overruns of shared arrays" in warning) == ("pass", True)
    assert ("barrier divergence" in warning) == is_unchecked
