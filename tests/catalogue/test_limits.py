"""No catalogue or source takes unbounded time or memory, and `check` tells of each bad one."""

import json
import os
import resource
import subprocess
import sys

import pytest

from kharness.catalogue import case
from kharness.catalogue.expressions import evaluate
from kharness.catalogue.selection import Query, select
from kharness.core.budget import spend
from kharness.core.errors import InputError
from kharness.languages.preprocessor import Preprocessor

HEAD = """\
version: 2
backend: opencl
source: k.cl
kernel: k
global: [4]
expect: {dst: '0'}
tensors: {dst: {shape: [4], dtype: float32, role: output}}
"""
WORK, SIZE, VARIANTS = (f"KHARNESS_MAX_{name}" for name in ("WORK", "EXPRESSION", "VARIANTS"))
SWEEP = "params: {N: {min: 1, max: 1000}}"


def catalogue(keys="", top=""):
    """`keys` are those of its one case."""
    return f"{HEAD}{top}cases:\n- {{name: c, {keys}}}\n"


def let(expression):
    return catalogue(f"let: {{A: {json.dumps(expression)}}}")


def chain(template, count):
    return "".join(template.format(old=n, new=n + 1) for n in range(count))


def shaped(keys):
    return catalogue(f"tensors: {{dst: {{{keys}}}}}")


CATALOGUES = {
    "merges": (
        catalogue(
            top="x-0: &a0 {a: 1}\n"
            + chain("x-{new}: &a{new} {{&m{old} <<: *a{old}, *m{old} : *a{old}}}\n", 40)
        ),
        "KHARNESS_MAX_YAML_NODES",
    ),
    "aliased-text": (catalogue(top=f"x-a: &a {'a' * 20000}\nx-b: [{'*a,' * 900}]\n"), WORK),
    "nesting": (catalogue(f"params: {{N: {'[' * 70}{']' * 70}}}"), "nested too deeply"),
    "nested-lets": (
        catalogue(f"let: {{A0: 1, {chain('A{new}: [A{old}], ', 99)}}}"),
        "nested too deeply",
    ),
    "round": (let("round(1, -10**9)"), SIZE),
    "prod": (let("prod([2**9000] * 9000)"), WORK),
    "prod-of-few": (let("prod([2**9000] * 9)"), SIZE),
    "prod-of-list": (let("prod([[1], 10**5, 10**5])"), SIZE),
    "bytes": (let("len(b'a' * 10**10)"), SIZE),
    "width": (let("f'{1:>4000000000}'"), SIZE),
    "precision": (let("f'{1.0:.2000000000f}'"), SIZE),
    "long-strings": (let("len(['a' * 9999 for i in range(9999)])"), WORK),
    "long-lists": (let("len([range(9999) for i in range(9999)])"), WORK),
    "empty-lists": (let("len([[[]] * 9999] * 9999)"), WORK),
    "doubling": (catalogue(f"let: {{A0: [], {chain('A{new}: [A{old}, A{old}], ', 40)}}}"), WORK),
    "sweeps": (
        f"{HEAD}params: {{N: {{min: 1, max: 100000}}}}\ncases:\n"
        + chain("- {{name: c{new}}}\n", 200),
        VARIANTS,
    ),
    "repeats": (catalogue(f"{SWEEP}, repeat: {{i: 1000}}"), VARIANTS),
    "costly-variants": (catalogue(f"{SWEEP}, let: {{A: 'sum(range(9999))'}}"), WORK),
    "costly-where": (catalogue(f"{SWEEP}, where: 'sum(range(9999)) < 0'"), WORK),
    "stages": (f"{HEAD}stages: [{'{},' * 300}]\ncases:\n" + chain("- name: c{new}\n", 300), WORK),
    "rank": (shaped("shape: '[1] * 70', strides: '[1] * 70'"), "has 70 axes"),
    "lanes": (shaped(f"axes: [c], layout: c/{'9' * 5000} c%4"), "cannot read 'c/999"),
    "huge-number": (shaped("tolerance: {atol: 2**9000}"), "too large"),
    "device": (catalogue("source: /dev/zero"), "it is a device"),
    "device-data": (shaped("role: inout, data: {file: /dev/zero}"), "not a plain file"),
    "huge-data": (shaped("role: inout, data: {file: huge}"), "KHARNESS_MAX_TENSOR_BYTES"),
    "huge-base": (catalogue(top="extends: huge\n"), "KHARNESS_MAX_FILE_BYTES"),
    "huge-reference": (catalogue("references: {r: huge}"), "KHARNESS_MAX_FILE_BYTES"),
    "long-name": (catalogue(f"references: {{r: {'a' * 300}.py}}"), "does not exist"),
    "nul-in-name": (catalogue('source: "a\\0"'), "no file can be named"),
}
SOURCES = {
    "zero.cl": ('\n#include "/dev/zero"\n', "zero.cl:2: /dev/zero: cannot read: it is a device"),
    "piped.cl": ('#include "pipe"\n', "piped.cl:1: pipe: cannot read"),
    "large.cl": ('#include "huge"\n', "KHARNESS_MAX_FILE_BYTES"),
    "looped.cl": ('#include "loop"\n', "symbolic links"),
    "itself.cl": ('#include "itself.cl"\n' * 2, WORK),
    "macros.cl": (chain("#define A{new} A{old} A{old}\n", 40) + "#include A40\n", WORK),
    "redefined.cl": ('#define A "k.cl"\n' * 5000 + "#include A\n", WORK),
    "unclosed.cpp": ('R"(' * 100_000, WORK),
}


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    """One process reads all, under a cap on memory and time. A small budget keeps it short."""
    folder = tmp_path_factory.mktemp("limits")
    (folder / "k.cl").write_text("kernel void k() {}\n")
    (folder / "loop").symlink_to("loop")
    os.mkfifo(folder / "pipe")
    os.mkfifo(folder / "unwritten.yaml")
    with (folder / "huge").open("wb") as sparse:
        sparse.truncate(2**33)
    for name, (text, _) in CATALOGUES.items():
        (folder / f"{name}.yaml").write_text(text)
    for name, (text, _) in SOURCES.items():
        (folder / name).write_text(text)
        (folder / f"{name}.yaml").write_text(catalogue(f"source: {name}"))
    script = """if True:
        import json, pathlib
        from kharness.catalogue.selection import Query, select
        from kharness.core.errors import InputError
        told = {}
        for path in pathlib.Path().glob("*.yaml"):
            try:
                told[path.stem] = str([one.variant().id for one in select(Query([path])).choices])
            except InputError as error:
                told[path.stem] = str(error) if error.place else "it has no place"
        print(json.dumps(told))
    """
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=folder,
        env=os.environ | {WORK: "200000", "OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=capped,
        stdout=subprocess.PIPE,
        timeout=600,
        check=True,
    )
    (folder / "huge").unlink()
    return json.loads(done.stdout)


@pytest.mark.parametrize("name", [*CATALOGUES, *SOURCES])
def test_it_is_refused_within_the_caps(refusals, name):
    assert (CATALOGUES | SOURCES)[name][1] in refusals[name]


def test_a_pipe_that_nothing_writes_to_is_not_waited_for(refusals):
    assert "the file is empty" in refusals["unwritten"]


@pytest.fixture
def resolve(project):
    project.write("k.cl", "kernel void k() {}\n")
    return lambda text: project.variants(project.write("t.yaml", text))


def test_a_long_chain_of_definitions_is_worked_out(resolve):
    lets = chain("A{old}: A{new} + 1, ", 2000)
    (variant,) = resolve(catalogue(f"let: {{{lets} A2000: 0}}"))
    assert variant.values["A0"] == 2000


def test_a_long_circle_of_definitions_is_named(resolve):
    with pytest.raises(InputError, match=r"circular definition: A0 -> A1 -> .* -> A20 -> A0"):
        resolve(catalogue(f"let: {{{chain('A{old}: A{new}, ', 20)} A20: A0}}"))


def test_a_sweep_does_not_use_up_the_budget_nor_does_resolving_it_again(project, monkeypatch):
    monkeypatch.setenv(WORK, "10000")
    project.write("k.cl", "kernel void k() {}\n")
    path = project.write("t.yaml", catalogue("params: {N: {min: 1, max: 200}}"))
    choices = select(Query([path])).choices
    assert [choice.variant().params["N"] for choice in choices * 2] == [*range(1, 201)] * 2


@pytest.mark.parametrize(
    ("count", "keys"),
    [
        (100, f"where: [{'N * 4 + 1 <= 65536 and N % 128 != 127, ' * 12}]"),
        (6, "prelude: '#define WIDTH $N', source: long.cl"),
        (6, "repeat: {i: 600}, args: {first: i * N, count: 'min(N, 600 - i)', step: 2 * i + 1}"),
    ],
    ids=["constraints", "preludes", "launches"],
)
def test_work_that_each_variant_needs_is_allowed(project, resolve, monkeypatch, count, keys):
    monkeypatch.setenv(WORK, "20000")
    project.write("long.cl", "float f(float x) { return x + 1; }\n" * 1000)
    assert len(resolve(catalogue(f"params: {{N: {{min: 1, max: {count}}}}}, {keys}"))) == count


def test_looking_into_a_table_does_not_cost_the_whole_table(resolve):
    lets = "T: range(4096), S: 'sum([T[i] for i in range(4096)])'"
    assert resolve(catalogue(f"let: {{{lets}}}"))[0].values["S"] == 4095 * 2048


@pytest.mark.parametrize("one", ["1", "1u"])
def test_a_condition_may_shift_by_any_count(one):
    condition = f"({one} << 9999999999999999) == 0 && ({one} << 63) && ({one} << 2 + 1) == 8"
    assert Preprocessor({}).words_in(f"#if {condition}\nheld\n#endif\n") == ["held"]


def test_running_out_of_budget_cannot_silently_drop_the_layouts_with_gaps(resolve, monkeypatch):
    monkeypatch.setattr(case.Case, "_with_views", lambda *_: spend(10**9))
    with pytest.raises(InputError, match=WORK):
        resolve(catalogue("args: {step: 'dst.stride[0]'}"))


def test_a_tensor_of_the_highest_rank_runs(run_kernel):
    source = "kernel void k(global float *src, global float *dst) { dst[0] = src[0]; }"
    shape = "{shape: '[1] * 32'}"
    (result,) = run_kernel(source, f"tensors: {{src: {shape}, dst: {shape}}}\nglobal: [1]")
    assert result.status == "pass"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("round(1234, -2)", 1200),
        ("prod([2, 3], start=4)", 24),
        ("sum([[1], [2]], [])", [1, 2]),
        ("f'{7:03d}|{0.5:>{2 + 3}.2f}'", "007| 0.50"),
    ],
)
def test_guarded_functions_keep_their_meaning(text, value):
    assert evaluate(text, {}) == value


def test_check_reports_every_bad_catalogue(project):
    project.write("k.cl", "kernel void k() {}\n")
    project.write("base.txt", "bakend: gl\n")
    texts = {
        "a": "cases: [\n",
        "b": catalogue("global: [M]"),
        "c": catalogue(),
        "d": catalogue("where: [M]"),
        "e": catalogue("expect: null"),
        "f": catalogue("params: {N: {min: 1, max: 1000000}}"),
        "g": catalogue(top="extends: base.txt\n"),
        "h": catalogue(top="extends: base.txt\n"),
    }
    for name, text in texts.items():
        project.write(f"{name}.yaml", text)
    done = project.cli("check", ".", "gone.yaml")
    blamed = [line.split(":")[1].strip() for line in done.stderr.splitlines()]
    assert blamed == ["a.yaml", "b.yaml", "d.yaml", "e.yaml", "f.yaml", "base.txt", "gone.yaml"]
    assert (done.returncode, done.stdout) == (2, "")


def test_extensions_match_in_any_letter_case(project):
    project.write("K.CPP", 'auto a = "kernel void a() {}";\nauto b = "kernel void k() {}";\n')
    project.write("T.YML", catalogue("source: K.CPP, symbol: b"))
    (variant,) = project.variants(".")
    assert (variant.stages[0].program.text.strip(), variant.warnings) == ("kernel void k() {}", ())
    assert select(Query(["bundled:softmax.YAML"])).catalogues[0].name == "softmax.yaml"
