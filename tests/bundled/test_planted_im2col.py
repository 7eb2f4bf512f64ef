"""A wrong index in any one im2col kernel fails the run, and the report names that kernel."""

import re
import shutil

import pytest

from kharness.catalogue.selection import Query, select
from support import ROOT, kharness

CATALOGUE = ROOT / "cases/im2col.yaml"

# Entry point: text in its body, and the wrong index that replaces it.
PLANTS = {
    "im2col1x1_stridex1_nchw": ("*window = values[i]", "*window = values[count - 1 - i]"),
    "im2col3x3_nchw": ("SRC(left, top + 2, c, n)", "SRC(left, top + 1, c, n)"),
    "im2col5x5_nchw": ("PIXEL(left + 4, y, c, n)", "PIXEL(left + 3, y, c, n)"),
    "im2col11x11_padx0_pady0_nchw": ("in + 8", "in + 7"),
    "im2col_generic_padx0_pady0_nchw": ("oy * STRIDE_Y + ky", "oy * STRIDE_Y"),
    "im2col_generic_nchw": ("ky * KERNEL_WIDTH + kx", "kx * KERNEL_HEIGHT + ky"),
    "im2col3x3_nhwc": ("COPY_TAP(c, right, y", "COPY_TAP(c, middle, y"),
    "im2col9x9_nhwc": ("SRC(c, left + kx * DILATION_X, y, n)", "SRC(c, left + kx, y, 0)"),
    "im2col_generic_nhwc": ("COPY_TAP(c, x, y, n", "COPY_TAP(0, x, y, n"),
}


@pytest.fixture(scope="module")
def first_ids():
    """The id of the first variant of each entry point: one is enough, and each costs a build."""
    ids = {}
    for choice in select(Query([CATALOGUE])).choices:
        ids.setdefault(choice.variant().stages[0].kernel, choice.id)
    return ids


def run(ids, *options):
    return kharness("run", CATALOGUE, "-j", 1, *(f"-k{each}" for each in ids), *options)


def test_the_same_variants_pass_with_nothing_planted(first_ids):
    assert first_ids.keys() == PLANTS.keys()
    done = run(first_ids.values())
    assert done.returncode == 0, done.stdout + done.stderr
    assert "9 passed" in done.stdout


@pytest.mark.parametrize("kernel", PLANTS)
def test_a_wrong_index_fails_the_run_and_names_its_kernel(kernel, first_ids, tmp_path):
    right, wrong = PLANTS[kernel]
    text = (ROOT / "kernels/im2col.cl").read_text()
    start = text.index(f"void {kernel}(")
    end = text.index("\n}\n", start)
    assert text[start:end].count(right) == 1
    source = tmp_path / "planted.cl"
    source.write_text(text[:start] + text[start:end].replace(right, wrong) + text[end:])
    shutil.copy(ROOT / "kernels/descriptors.h", tmp_path)

    done = run([first_ids[kernel]], "--source", source)

    assert done.returncode == 1, done.stdout + done.stderr
    assert re.findall(r"^FAIL \S+\s+\((\w+)\)", done.stdout, re.MULTILINE) == [kernel]
    assert "mismatch" in done.stdout
