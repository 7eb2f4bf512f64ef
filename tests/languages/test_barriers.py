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


HELPERS = """#version 450
#ifdef VULKAN
#extension GL_KHR_memory_scope_semantics : require
#endif
layout(local_size_x = 16) in;
layout(binding = 0) buffer Src { float src[]; };
layout(binding = 1) buffer Dst { float dst[]; };
shared float tile[ROOM];
#define SYNC barrier()
#define first 0
void wait(bool really);
float waited(float x) { wait(true); return x; }
void wait(bool really) { if (really) SYNC; }
void main() {
    uint i = gl_LocalInvocationID.x, last = uint(ROOM) - gl_NumWorkGroups.x;
    if (i == 0u) wait(false);
    if (i < 8) tile[last - i] = src[i];
    barrier();
    if (i < SPLIT) {
        %s;
    } else {
        %s;
    }
    if (i < 8) dst[i] = tile[last - i];
}
"""


def statuses(run_kernel, backend, left, right, room=8):
    """Where the whole group takes the left branch, and where half of it does."""
    keys = (
        f"backend: {backend}\nparams: {{SPLIT: [16, 8]}}\n"
        f"defines: {{SPLIT: $SPLIT, ROOM: {room}, DEFINED: barrier()}}"
    )
    results = run_kernel(HELPERS % (left, right), keys, file="k.comp")
    return [(result.status, *result.kinds) for result in results]


FOUND = [("pass",), ("fail", "barrier-divergence")]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("call", ["SYNC", "DEFINED", "waited(1.0)"])
def test_one_barrier_that_both_branches_use_diverges(run_kernel, backend, call):
    assert statuses(run_kernel, backend, call, call) == FOUND


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_check_needs_no_shared_memory(run_kernel, backend):
    assert statuses(run_kernel, backend, "barrier()", "", room=8192) == FOUND


@pytest.mark.parametrize("backend", BACKENDS)
def test_barriers_that_are_not_compiled_need_no_check(run_kernel, backend):
    keys = f"backend: {backend}\ndefines: {{LEAVING: 8}}\nchecks: {{races: false}}"
    (result,) = run_kernel(SHADER.replace("SYNC;", "") % "none", keys, file="k.comp")
    assert (result.status, result.warnings) == ("pass", ())


@pytest.mark.needs("gl")
def test_a_signature_may_open_in_two_branches(run_kernel):
    split = "#ifdef NEVER\nvoid wait(int a,\n#else\nvoid wait(uint a,\n#endif\nint b) { SYNC; }\n"
    source = SHADER.replace("SYNC;", "wait(i, 0);").replace("void main", split + "void main")
    (result,) = run_kernel(source % "none", "backend: gl\ndefines: {LEAVING: 8}", file="k.comp")
    assert result.kinds == {"barrier-divergence"}


@pytest.mark.needs("vulkan")
def test_a_control_barrier_is_watched(run_kernel):
    call = "controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup, 0, 0)"
    assert statuses(run_kernel, "vulkan", call, "") == FOUND


@pytest.mark.needs("gl")
def test_every_variant_of_a_shader_is_checked(run_kernel):
    source = SHADER.replace("void main", "uniform uint LEAVING;\nvoid main") % "none"
    keys = "backend: gl\nparams: {LEAVING: [16, 8, 17, 18, 19, 20, 21]}"
    results = run_kernel(source, keys, file="k.comp")
    assert [one.params["LEAVING"] for one in results if one.status == "fail"] == [8]


@pytest.mark.needs("gl")
@pytest.mark.parametrize(("check", "status"), [("races", "fail"), ("barriers", "pass")])
def test_only_its_own_switch_turns_the_check_off(run_kernel, check, status):
    keys = f"backend: gl\ndefines: {{LEAVING: 8}}\nchecks: {{{check}: false}}"
    (result,) = run_kernel(SHADER % "none", keys, file="k.comp")
    assert result.status == status


@pytest.mark.needs("gl")
def test_invocations_that_are_abandoned_at_a_barrier_are_seen(run_kernel):
    source = SHADER.replace("SYNC;", "for (uint n = 0; n < 3 * gl_NumWorkGroups.x; n++) { SYNC; }")
    source = source.replace("i >= LEAVING", "i < 8").replace("if (i < 8) dst", "i -= 8; dst")
    (result,) = run_kernel(source % "none", "backend: gl", file="k.comp", sanitize=True)
    assert result.kinds == {"barrier-divergence"}


@pytest.mark.needs("gl")
def test_an_ordinary_run_says_if_it_could_not_check(run_kernel):
    keys = "backend: gl\ndefines: {LEAVING: 16}"
    (result,) = run_kernel(SHADER % "barrier", keys, file="k.comp")
    assert any("barrier divergence went unchecked" in text for text in result.warnings)


@pytest.mark.needs("vk-layer")
@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("alias", "is_unchecked"), [("none", False), ("barrier", True)])
def test_sanitize_says_what_it_could_not_check(run_kernel, backend, alias, is_unchecked):
    keys = f"backend: {backend}\ndefines: {{LEAVING: 16}}"
    (result,) = run_kernel(SHADER % alias, keys, file="k.comp", sanitize=True)
    (warning,) = result.warnings
    assert (result.status, "overruns of shared arrays" in warning) == ("pass", True)
    assert ("barrier divergence" in warning) == is_unchecked
