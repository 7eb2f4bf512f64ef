"""What a catalogue means, and what it is told when it is wrong. No device is needed."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kharness.catalogue.expressions import evaluate, substitute
from kharness.catalogue.selection import Query, require_references, select
from kharness.catalogue.settings import parse_setting, setting
from kharness.core.errors import InputError

GOOD = """\
version: 1
backend: opencl
source: k.cl
cases:
  - name: c
    kernel: k
    params: {N: [2, 3]}
    defines: {SIZE: $N}
    tensors:
      src: {shape: [N], dtype: float32}
      dst: {shape: [N], dtype: float32, role: output}
    global: [N]
    expect: {dst: src}
"""
BOMB = "x-a: &a [1, 1, 1, 1, 1, 1, 1, 1, 1, 1]\n" + "".join(
    f"x-{new}: &{new} [{', '.join([f'*{old}'] * 10)}]\n"
    for old, new in zip("abcdefgh", "bcdefghi", strict=True)
)


@pytest.fixture
def read(project):
    project.write("k.cl", "kernel void k() {}\n")

    def variants(old="", new="", **query):
        assert old in GOOD
        path = project.write("t.yaml", GOOD.replace(old, new, 1))
        require_references(select(Query([path], **query)).cases)
        return project.variants("t.yaml", **query)

    return variants


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("float32}", "float32, paddng: []}", 10, "unknown key 'paddng'; did you mean 'padding'?"),
        ("    global:", "    globl:", 12, "did you mean 'global'?"),
        ("backend:", "bakend:", 2, "did you mean 'backend'?"),
        ("float32}", "float32, tolerance: {rtl: 1}}", 10, "did you mean 'rtol'?"),
        ("    global: [N]", "    global: [N]\n    global: [1]", 13, "duplicate key 'global'"),
        ("global: [N]", "global: [n]", 12, "unknown name 'n' in 'n'; did you mean 'N'?"),
        ("$N", "$M", 8, "unknown name 'M'"),
        ("{dst: src}", "{dst: scr}", 13, "unknown name 'scr'; did you mean 'src'?"),
        ("{dst: src}", "{dst: src +}", 13, "cannot read the expression"),
        ("{dst: src}", "{src: src}", 13, "'src' is an input"),
        ("    expect: {dst: src}\n", "", 11, "has no 'expect'"),
        ("global: [N]", "global: [cdiv(N, 2)]", 12, "quote an expression that holds a comma"),
        ("global: [N]", "global: [src.shape[0]]", 12, "quote any value"),
        ("global: [N]", "global: [N / 2]", 12, "whole numbers"),
        ("global: [N]", "global: [N - 2]", 12, "at least 1"),
        ("global: [N]", "global: [N // 0]", 12, "by zero"),
        ("global: [N]", "global: [010]", 12, "leading zeros"),
        ("global: [N]", "global: [().__class__]", 12, "something that expressions lack"),
        ("global: [N]", "global: [9 ** 9 ** 9]", 12, "KHARNESS_MAX_EXPRESSION"),
        ("global: [N]", 'global: "[[1] * 9999] * 9999"', 12, "KHARNESS_MAX_EXPRESSION"),
        ("global: [N]", "groups: [N]", 12, "'groups' needs 'local'"),
        ("k.cl", "gone.cl", 3, "gone.cl' does not exist"),
        ("cases:", "references: {r: gone.py}\ncases:", 4, "gone.py' does not exist"),
        ("version: 1", "version: 3", 1, "newer than this kharness reads"),
        ("version: 1\n", "", 1, "needs 'version: 2'"),
        (GOOD, "# nothing\n", 1, "the file is empty"),
        ("opencl", "cuda", 2, "'opencl', 'gl' or 'vulkan'"),
        ("float32}", "flaot32}", 10, "did you mean 'float32'?"),
        ("float32}", "float32, padding: [1, 1]}", 10, "one [before, after] pair"),
        ("float32}", "uint8, data: {max: 300}}", 10, "300 does not fit uint8"),
        ("float32}", "float32, axes: [w], layout: w/4}", 10, "must hold axis 'w' once"),
        ("float32}", "float32, storage: image2d}", 10, "needs 2 storage dimensions"),
        ("[N], dtype", "[N, 100000, 100000], dtype", 10, "tensor 'src' needs 80,000,000,000 bytes"),
        ("[2, 3]", "{min: 1, max: 1000000000}", 5, "case 'c' has 1,000,000,000 combinations"),
        ("[2, 3]", "['2']", 10, "not the text '2'"),
        ("[2, 3]", "[]", 7, "'N' has no values"),
        ("cases:", BOMB + "cases:", 1, "KHARNESS_MAX_YAML_NODES"),
        ("cases:", "x-a: &a [*a]\ncases:", 4, "an alias refers to the value that holds it"),
        ("cases:", "let: {A: B, B: A}\ncases:", 4, "circular definition: A -> B -> A"),
        ("cases:", "let: {src: 1}\ncases:", 11, "'src' is already in use"),
        ("    kernel", "\tkernel", 6, "tab"),
        ("cases:", "where: [N > 5]\ncases:", 6, "every variant breaks"),
    ],
)
def test_bad_input_names_file_line_and_cause(read, old, new, line, words):
    with pytest.raises(InputError) as caught:
        read(old, new)
    assert words in caught.value.message
    assert caught.value.place.file.endswith("t.yaml")
    assert caught.value.place.line == line


def test_limits_can_be_changed(read, monkeypatch):
    monkeypatch.setenv("KHARNESS_MAX_VARIANTS", "1")
    with pytest.raises(InputError, match="the limit is 1 "):
        read()


def test_yaml_changes_no_name_or_value(read):
    params = "{N: 2, on: no, octal: 010, small: 1e-5, time: 1:30}"
    defines = "{NO: on, MASK: 0xFFFFFFFF, F: 1.50, O: $octal, S: $small, T: true, U: $(N > 5)}"
    (variant,) = read("{N: [2, 3]}\n    defines: {SIZE: $N}", f"{params}\n    defines: {defines}")
    assert variant.params == {"N": 2, "on": "no", "octal": "010", "small": 1e-5, "time": "1:30"}
    assert {head: value for head, value, _ in variant.stages[0].program.defines} == {
        **{"NO": "on", "MASK": "0xFFFFFFFF", "F": "1.50", "O": "010", "S": "1e-05", "T": "1"}
    }


def test_windows_files_in_odd_folders_read_the_same(read, project):
    clean = read()
    folder = project.folder / "mes noyaux été"
    folder.mkdir()
    for name in ("t.yaml", "k.cl"):
        content = (project.folder / name).read_bytes()
        (folder / name).write_bytes(b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n"))
    odd = project.variants(folder)
    assert [(v.id, v.stages[0].program.text) for v in odd] == [
        (v.id, v.stages[0].program.text) for v in clean
    ]


def test_defaults_merge_by_key_and_null_removes(read):
    top = (
        "x-t: &t {axes: [w]}\ndefines: {A: 1, B: 2}\ntensors: {src: {<<: *t, dtype: int8}}\ncases:"
    )
    text = GOOD.replace("cases:", top).replace("{SIZE: $N}", "{B: null, C: 3}")
    variant = read(GOOD, text)[0]
    assert [define.head for define in variant.stages[0].program.defines] == ["A", "C"]
    assert (variant.tensors["src"].axes, variant.tensors["src"].dtype) == (("w",), "float32")


def test_sets_and_ranges_multiply_and_where_leaves_out(read):
    sweep = """params: {N: {min: 1, max: 5, step: 2}, fixed: 1}
    sets: [{K: 0}, {K: [1, 2], N: 4}]
    let: {ratio: N // (N - 1)}
    where: [N > 1, ratio > 0]"""
    ids = [variant.id for variant in read("params: {N: [2, 3]}", sweep)]
    assert ids == ["t/c[N=3,K=0]", "t/c[N=5,K=0]", "t/c[N=4,K=1]", "t/c[N=4,K=2]"]


@pytest.mark.parametrize(
    ("pattern", "sizes"),
    [("N=2", [2, 21]), ("t/c[N=2]", [2]), ("c[N=?]", [2, 3]), ("t/*1]", [21])],
)
def test_k_takes_a_substring_a_glob_or_an_id(read, pattern, sizes):
    assert [v.params["N"] for v in read("[2, 3]", "[2, 3, 21]", patterns=[pattern])] == sizes


def test_selecting_nothing_is_an_error(read):
    for query in ({"patterns": ["N=2", "N=9"]}, {"tags": ["none"]}, {"settings": {"M": 1}}):
        with pytest.raises(InputError):
            read(**query)


def test_set_keeps_the_data_of_the_same_parameters(read):
    assert read(settings={"N": 3})[0].data_key == read()[1].data_key != read()[0].data_key


def test_list_and_check_run_none_of_the_catalogues_python(read, project):
    project.write("r.py", "open('ran', 'w')")
    read("{dst: src}", "{dst: \"open('ran', 'w')\"}\n    references: {r: r.py}")
    assert project.cli("list", "t.yaml").stdout.split() == ["t/c[N=2]", "t/c[N=3]"]
    assert project.cli("check", "t.yaml").returncode == 0
    assert not (project.folder / "ran").exists()


def test_the_command_line_reports_bad_input_without_a_traceback(project):
    project.write("t.yaml", GOOD.replace("kernel", "kernal"))
    done = project.cli("run", "t.yaml")
    message = "error: t.yaml:6: unknown key 'kernal'; did you mean 'kernel'?\n"
    assert (done.returncode, done.stderr) == (2, message)


seeded = settings(derandomize=True, database=None, max_examples=100, deadline=None)
arithmetic = st.recursive(
    st.sampled_from(["a", "b", "3", "-7"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(["({} + {})", "({} * {})", "({} % (abs({}) + 1))", "max({}, {})"]),
        inner,
        inner,
    ),
    max_leaves=8,
)


@seeded
@given(arithmetic, st.integers(-99, 99), st.integers(1, 99))
def test_expressions_agree_with_python(text, a, b):
    names = {"a": a, "b": b}
    value = eval(text, dict(names))
    assert evaluate(text, names) == value
    assert substitute(f"<$({text})|${{a}}x|$$>", names) == f"<{value}|{a}x|$>"
    assert 0 <= evaluate(f"round_up({text}, b)", names) - value < b


scalars = st.integers(-(2**70), 2**70) | st.booleans() | st.floats(allow_nan=False)
words = st.text("ab 01.,[]:'\"#-é") | st.sampled_from(["true", "null", "1e-5", "inf"])


@seeded
@given(scalars | words | st.lists(scalars | words, max_size=3))
def test_printed_settings_read_back_as_the_same_value(value):
    _, read_back = parse_setting(setting("p", value))
    assert repr(read_back) == repr([value] if isinstance(value, list) else value)
