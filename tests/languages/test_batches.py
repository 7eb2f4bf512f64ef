"""Batches and the binary cache must never change a verdict."""

import pytest

from kharness.devices.protocol import Interface
from kharness.languages.files import SourceFiles
from kharness.languages.includes import Request
from kharness.languages.language import Kernel
from kharness.languages.opencl.batch import batch_key
from kharness.languages.opencl.outline import outline
from kharness.launch.cache import BinaryCache, SavedProgram
from support import ROOT

ENTRY = (
    "kernel void k(global const float *src, global float *dst) {{ dst[get_global_id(0)] = {}; }}"
)
X = "src[get_global_id(0)]"
# In each job, a variant that has the define precedes one that lacks it.
ALTERNATING = "params: {N: [4, 5], has: [true, false]}\ndefines: {HAS: $has, SIZE: $N}\n"
SWEEP = "params: {has: [true, false], N: [4, 5, 6]}\ndefines: {HAS: $has, SIZE: $N}\n"


@pytest.mark.parametrize(
    ("declaration", "use"),
    [
        ("#define ZERO 0", "ZERO"),
        ("float zero(void) { return 0; }", "zero()"),
        ("constant float one = 1, zero[1] = {0};", "zero[0]"),
        ("typedef float real;", "(real)0"),
        ("enum { ZERO, ONE };", "ZERO"),
        ("struct outer { enum inner { ZERO } e; };", "ZERO"),
        ("struct pair { int a; };", "0 * sizeof(struct pair)"),
        ("float (zero)(void) { return 0; }", "zero()"),
        ("#define MAKE(n) float ze##n(void) { return 0; }\nMAKE(ro)", "zero()"),
        ("#define NAME(n) ze##n\nfloat NAME(ro)(void) { return 0; }", "zero()"),
        (
            "#define GROUP constant int zero = 0,\nGROUP other = 0;",
            "zero",
        ),
        ("#define FN(n) float n(void)\nFN(zero) __attribute__((const)) { return 0; }", "zero()"),
        ("#define ONE(n) constant int n\nONE(zero) __attribute__((aligned(16))) = 0;", "zero"),
        ("#define GROUP typedef float real,\nGROUP other;", "(real)0"),
        ("#define ALL(...) __VA_ARGS__\nALL(typedef float real,) other;", "(real)0"),
        ("#define ID(x) x\n#define Z constant int zero = 0;\nID(Z) constant int one = 1;", "zero"),
        ("#define Z_4 constant int zero = 0;\n#define Z(n) Z_##n\nZ(4) void f(void) {}", "zero"),
        ("#define MORE 1, zero = 0\nconstant int one = MORE;", "zero"),
        ("#define MORE -1, ZERO\nenum { BELOW = MORE };", "ZERO"),
        ("#define ENUM enum\nENUM e { ZERO };", "ZERO"),
        ("#define MEMBER enum { ZERO } e;\nstruct outer { MEMBER };", "ZERO"),
        ("enum e : int { ZERO };", "ZERO"),
        ("struct a { struct __attribute__((packed)) b { int i; } m; };", "0 * sizeof(struct b)"),
        ("#define NEXT } float zero(void) {\nvoid f(void) { NEXT return 0; }", "zero()"),
    ],
)
def test_what_one_variant_declares_does_not_reach_the_next(run_kernel, declaration, use):
    source = f"#ifdef HAS\n{declaration}\n#endif\n" + ENTRY.format(f"{X} + {use}")
    assert [result.kinds for result in run_kernel(source, ALTERNATING)] == [
        set(),
        {"build-error"},
    ] * 2


PASTING = """
#define CAT_(a, b) a##b
#define CAT(a, b) CAT_(a, b)
#define SECOND(a, b, ...) b
#define PICK(...) SECOND(__VA_ARGS__, 1, ~)
#define PROBE_relu ~, 3
#define OP relu
#define APPLY(f) f(PROBE_, relu)
float relu(float x) { return x; }
"""


@pytest.mark.parametrize(
    "probe", ["CAT(PROBE_, OP)", "CAT(PROBE_, relu)", "APPLY(CAT)", "CAT(PROBE_, CAT(re, lu))"]
)
def test_a_pasted_name_has_no_suffix(run_kernel, probe):
    results = run_kernel(PASTING + ENTRY.format(f"{X} * PICK({probe})"), SWEEP)
    assert {result.status for result in results} == {"fail"}


def test_macros_that_hide_no_name_leave_a_program_in_its_batch(run_kernel, project):
    source = PASTING + "#define INLINE inline\nINLINE CAT(float, 2) two(float x) { return x; }\n"
    results = run_kernel(source + ENTRY.format(f"relu(two({X}).CAT(s, 0))"), SWEEP)
    assert {result.status for result in results} == {"pass"}
    assert batch_key(project.variants("t.yaml")[0].stages[0].program, "k") is not None


def test_a_name_pasted_into_a_built_in_keeps_its_verdict(run_kernel):
    source = PASTING + "constant float PI_F = 0;\n" + ENTRY.format(f"{X} * (CAT(M_, PI_F) > 3)")
    assert {result.status for result in run_kernel(source, SWEEP)} == {"pass"}


def test_every_bundled_kernel_can_be_batched():
    units = [SourceFiles().unit(Request(file), {}) for file in (ROOT / "kernels").glob("*.cl")]
    assert units
    assert [unit.path.name for unit in units if not outline(unit.text, frozenset())] == []


def test_a_batch_restores_the_compilers_own_macros(run_kernel):
    source = "#ifdef HAS\n#undef M_PI_F\n#endif\n#ifndef M_PI_F\n#define M_PI_F 3\n#endif\n"
    keys = ALTERNATING + "expect: {dst: src * 3}"
    results = run_kernel(source + ENTRY.format(f"{X} * M_PI_F"), keys)
    assert [result.status for result in results] == ["pass", "fail"] * 2


def test_an_error_in_another_kernel_of_the_file_still_fails_the_build(run_kernel):
    (result,) = run_kernel("kernel void other() { oops; }\n" + ENTRY.format(X))
    assert result.kinds == {"build-error"}


def test_variants_whose_pragmas_may_differ_are_not_joined(run_kernel, project):
    source = "#ifdef HAS\n#pragma OPENCL FP_CONTRACT OFF\n#endif\n" + ENTRY.format(X)
    run_kernel(source, SWEEP, compile_only=True)
    keys = [batch_key(variant.stages[0].program, "k") for variant in project.variants("t.yaml")]
    assert None not in keys
    assert keys[0] == keys[2] != keys[3] == keys[5]


@pytest.fixture
def verdict(run_kernel, project):
    """Runs a kernel whose factor is two includes away, in a new process with one cache."""
    project.write("a.h", '#define NAME "b.h"\n#include NAME')
    project.write("later/b.h", "#define FACTOR 1")
    source = '#include "a.h"\n' + ENTRY.format(f"{X} * FACTOR")
    run_kernel(source, "includes: later", compile_only=True)
    env = {"KHARNESS_CACHE_DIR": str(project.folder / "cache")}
    return lambda: project.cli("run", "t.yaml", "-j", "1", env=env).returncode


def test_a_changed_or_newly_shadowing_header_is_never_a_stale_hit(verdict, project):
    assert verdict() == 0
    project.write("later/b.h", "#define FACTOR 2")
    assert verdict() == 1
    project.write("later/b.h", "#define FACTOR 1")
    assert verdict() == 0
    project.write("b.h", "#define FACTOR 2")
    assert verdict() == 1


def test_the_cache_is_used_and_a_damaged_entry_is_rebuilt(verdict, project):
    assert verdict() == 0
    (binary,), (reference,) = (list(project.folder.rglob(end)) for end in ("*.bin", "*.ref"))
    written = reference.stat().st_ino
    assert (verdict(), reference.stat().st_ino) == (0, written)
    binary.write_bytes(binary.read_bytes()[:-100])
    assert verdict() == 0
    assert reference.stat().st_ino != written


def test_the_cache_stays_within_its_limit_and_ignores_a_misdirected_key(tmp_path, monkeypatch):
    monkeypatch.setenv("KHARNESS_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("KHARNESS_MAX_CACHE_BYTES", "200000")
    cache, kernel = BinaryCache(), Kernel(1, "k", Interface(None))
    for number in range(40):
        cache.store(SavedProgram(bytes(20000), {f"key{number}": kernel}))
    assert sum(file.stat().st_size for file in cache.folder.iterdir()) <= 200000
    assert cache.find("key0") is None
    assert cache.find("key39") == SavedProgram(bytes(20000), {"key39": kernel})
    (cache.folder / "other.ref").write_bytes((cache.folder / "key39.ref").read_bytes())
    assert cache.find("other") is None
