"""Every bundled catalogue passes whole, as it is today and as the first release wrote it."""

import re
import shutil
from functools import cache
from pathlib import Path

import pytest

from support import ROOT, Project, remote_results

pytestmark = pytest.mark.needs("gl", "vulkan")

BUNDLED = sorted((ROOT / "cases").glob("*.yaml"))
RELEASED = Path(__file__).parents[1] / "released" / "format1" / "cases"


def check(results):
    assert {result.status for result in results} <= {"pass", "skip"}
    assert all("fp16" in result.reason for result in results if result.status == "skip")
    assert sum(result.status == "pass" for result in results) > len(results) / 2
    return {warning for result in results for warning in result.warnings}


@pytest.fixture(scope="module")
def here(runner):
    """Each bundled catalogue's results, by its path."""
    return cache(Project(ROOT, runner).results)


@pytest.mark.parametrize("path", BUNDLED, ids=lambda path: path.stem)
def test_the_catalogue_passes(here, path):
    assert check(here(path)) == set()


def test_a_remote_device_gives_the_same_verdicts(here, project, remote):
    def facts(results):
        return {r.id: (r.status, r.reason, r.warnings, r.used) for r in results}

    groups = [[v for v in project.variants(path) if v.backend == "opencl"] for path in BUNDLED]
    local = [result for path in BUNDLED for result in here(path) if result.backend == "opencl"]
    assert facts(remote_results(remote, groups)) == facts(local)


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*.yaml")), ids=lambda path: path.stem)
def test_the_released_catalogue_has_the_same_variants_and_passes(project, path):
    for folder in ("kernels", "references", "shaders"):
        shutil.copytree(ROOT / folder, project.folder / folder)
    results = project.results(project.write(f"cases/{path.name}", path.read_text()))
    counts = {"conv1x1": 79, "im2col": 186, "reduction": 120, "softmax": 54, "space_to_batch": 56}
    assert len(results) == counts[path.stem]
    # A softmax over one element is 1 whatever the data, and `max` drops NaN where NumPy keeps it.
    assert all(re.match("a constant would pass|with NaN", warning) for warning in check(results))
