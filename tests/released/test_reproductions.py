"""Reproductions that commit 0c1313c saved still replay. Never regenerate anything in format1/."""

from pathlib import Path

import pytest

SAVED = Path(__file__).with_name("format1") / "reproductions"


@pytest.mark.needs("gl")
@pytest.mark.parametrize(
    ("name", "status", "kinds"),
    [
        ("includes", "pass", set()),
        ("stages", "fail", {"mismatch"}),
        ("textures", "fail", {"mismatch"}),
    ],
)
def test_a_saved_reproduction_gives_its_verdict(project, name, status, kinds):
    (result,) = project.results(SAVED / name)
    assert (result.status, result.kinds, result.warnings) == (status, kinds, ())
