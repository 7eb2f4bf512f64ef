"""Files of raw strings, and sources that are joined from several files."""

import pytest

from kharness.core.errors import InputError
from kharness.languages.files import SourceFiles
from kharness.languages.includes import Request


def lines(project, *names, symbol=None):
    """Each line that is not blank, with its file's name and its number there."""
    paths = [project.folder / name for name in names]
    unit = SourceFiles().unit(Request(paths[-1], symbol=symbol).with_paths(paths), {})
    pairs = zip(unit.text.splitlines(), unit.origins, strict=True)
    return [(text, str(place).rpartition("/")[2]) for text, place in pairs if text.strip()]


@pytest.mark.parametrize("name", ["a.opencl", "a.cl", "a.h", "a.inc", "a"])
def test_raw_strings_are_read_as_their_content_whatever_the_suffix(project, name):
    project.write(name, '// R"( a comment\nR"(\nint a;\nint )"\n/* gap */ R"x(b; // )"\n)x"\n')
    assert lines(project, name) == [("int a;", f"{name}:3"), ('int b; // )"', f"{name}:4")]


@pytest.mark.parametrize("text", ['// R"(int a;)"\nint b;', 'int b;\n#define S R"(int a;)"'])
def test_a_source_that_only_mentions_a_raw_string_is_left_alone(project, text):
    project.write("a.cl", text)
    assert [line for line, _ in lines(project, "a.cl")] == text.split("\n")


def test_a_piece_includes_pieces_from_inside_and_between_its_strings(project):
    project.write("in.opencl", '\t// heading\nR"(int inner;)"')
    project.write("between.h", 'R"(\nint between;\n)"')
    project.write("a.inc", 'R"(\n#include "in.opencl"\n)"\n#include "between.h"\nR"(int a;)"')
    assert lines(project, "a.inc") == [
        ("int inner;", "in.opencl:2"),
        ("int between;", "between.h:2"),
        ("int a;", "a.inc:5"),
    ]


def test_a_conditional_may_go_on_in_the_next_file(project):
    project.write("a.cl", "#if 1\nint a;")
    project.write("b.cl", "#endif")
    expected = [("#if 1", "a.cl:1"), ("int a;", "a.cl:2"), ("#endif", "b.cl:1")]
    assert lines(project, "a.cl", "b.cl") == expected


def test_each_file_includes_from_its_own_folder(project):
    for folder in ("one", "two"):
        project.write(f"{folder}/k.cl", '#include "own.h"')
        project.write(f"{folder}/own.h", f"int {folder};")
    assert [text for text, _ in lines(project, "one/k.cl", "two/k.cl")] == ["int one;", "int two;"]


def test_a_file_may_be_joined_twice(project):
    project.write("a.cl", "int a;")
    project.write("b.cl", "int b;")
    assert len(lines(project, "a.cl", "b.cl", "a.cl")) == 3


def test_a_symbol_is_sought_in_the_file_that_has_it(project):
    project.write("types.h", "typedef int word;")
    project.write("host.cpp", 'auto one = "word a;";\nauto two = "word b;";')
    expected = [("word b;", "host.cpp:2"), ("typedef int word;", "types.h:1")]
    assert lines(project, "host.cpp", "types.h", symbol="two") == expected


def test_a_missing_file_is_named(project):
    project.write("b.cl", "int b;")
    with pytest.raises(InputError, match=r"a\.cl' does not exist"):
        lines(project, "a.cl", "b.cl")
