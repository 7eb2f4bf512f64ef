import numpy as np
import pytest

from history import CATALOGUE, kernel
from kharness.core.options import Options
from kharness.report.error_map import error_map, map_lines
from kharness.tools.explain.explanation import Effect, explain, first_failing


def explained(project, source, catalogue=CATALOGUE):
    project.write("k.cl", source)
    project.write("c.yaml", catalogue)
    return explain(project.variants("c.yaml")[0], project.runner, Options())


def test_shows_the_build_the_launch_and_the_errors_of_the_first_failure(project):
    project.write("f.h", "#warning look [bold]here\n#define LAST (COUNT - 1)")
    project.write("k.cl", kernel("i == 4 && i == LAST ? 7 : 2 * src[i]", '#include "f.h"'))
    project.write("c.yaml", CATALOGUE.replace("N: 5}", "N: [3, 5]}\ndefines: {COUNT: $N}"))
    done = project.cli("explain", "c.yaml", "-j", 1, "--json", "out.json")
    assert done.returncode == 1, done.stderr
    for text in (
        "---- f.h\n     1  #warning look [bold]here",
        "#define COUNT 5",
        "global float* src = src",
        "global [5]",
        "f.h:1:",
        "....X",
        " 7*",
        "with optimisation off\n  fail (mismatch): the same result",
        "FAIL c/twice[N=5]",
        "one of 2 variants",
    ):
        assert text in done.stdout
    document = project.json("out.json")
    assert document["stages"][0]["defines"] == {"COUNT": "5"}
    assert document["unoptimised"]["effect"] == "none"


def test_a_result_that_changes_with_optimisation_off_is_pointed_out(project):
    found = explained(project, kernel("\n#ifdef __OPTIMIZE__\n1 +\n#endif\n2 * src[i]"))
    assert (found.result.status, found.unoptimised.status) == ("fail", "pass")
    assert found.effect is Effect.VERDICT


def test_a_crash_still_has_its_arguments_and_its_pattern(project):
    found = explained(project, kernel("2 * src[fabs(src[i]) > 2 ? i + (1L << 40) : i]"))
    assert (found.result.kinds, found.pattern) == ({"crash"}, "wide")
    assert "src = src" in found.arguments[0]


def test_a_broken_build_is_not_run_again(project):
    found = explained(project, kernel("2 * src[i"))
    assert found.unoptimised is None
    assert "k.cl:3" in found.log


def test_of_passing_variants_the_first_is_explained(project):
    project.write("k.cl", kernel())
    project.write("c.yaml", CATALOGUE.replace("N: 5", "N: [3, 4, 5]"))
    assert first_failing(project.variants("c.yaml"), project.runner, Options()) == (0, None)


@pytest.mark.parametrize("shape", [(1,), (1000,), (3, 40, 1000), (2, 2, 3, 3)])
def test_the_map_fits_the_terminal_and_never_loses_a_lone_error(project, shape):
    project.write("k.cl", "")
    project.write("c.yaml", CATALOGUE.replace("shape: [N]", f"shape: {list(shape)}"))
    tensor = project.variants("c.yaml")[0].tensors["dst"]
    last = tuple(size - 1 for size in tensor.shape)
    wrong = np.zeros(tensor.shape, bool)
    wrong[last] = True
    found = error_map(tensor, {"X": wrong}, last)
    (only,) = found.slices
    assert "".join(only.rows).lstrip(".") == "X"
    assert max(map(len, map_lines(found))) <= 76


@pytest.mark.needs("gl")
def test_a_shader_with_an_extension_runs_with_optimisation_off(project):
    shader = """
    #extension GL_ARB_gpu_shader5 : enable
    layout(local_size_x = 1) in;
    layout(std430) buffer In { float src[]; };
    layout(std430) buffer Out { float dst[]; };
    void main() { dst[gl_GlobalInvocationID.x] = 3.0 * src[gl_GlobalInvocationID.x]; }
    """
    assert explained(project, shader, CATALOGUE.replace("opencl", "gl")).effect is Effect.NONE
