"""Edits are built in batches, and one that does not build costs the others nothing."""

import pytest

from kharness.core.options import Options
from kharness.core.results import Kind
from kharness.execution.pool import Pool
from kharness.execution.runner import Runner
from kharness.tools.locate.editor import edited
from kharness.tools.mutate.mutants import Change, Mutant

STORE = "dst[i] = src[i];"
SOURCE = f"""kernel void k(global const float *src, global float *dst) {{
int i = get_global_id(0);
{STORE}
}}
"""
EDITS = {
    "dst[i] = missing;": {Kind.BUILD_ERROR},
    "dst[i] = src[i] * 1;": set(),
    "dst[i] = src[i] + 1;": {Kind.MISMATCH},
    "dst[i] = src * 2;": {Kind.BUILD_ERROR},
    "dst[i] = +src[i];": set(),
}


@pytest.mark.needs("opencl")
@pytest.mark.parametrize("confirm", [False, True])
def test_each_edit_has_its_own_verdict(run_kernel, project, confirm):
    run_kernel(SOURCE)
    [variant] = project.variants("t.yaml")
    unit = variant.stages[0].program.unit
    place = unit.origins[unit.text.split("\n").index(STORE)]
    mutants = [Mutant("value", (Change(place, STORE, after),)) for after in EDITS]
    variants = [edited(variant, mutant, slim=True) for mutant in mutants]
    with Runner(Pool(1)) as runner:  # one worker, so one batch
        found = dict(runner.stream(variants, Options(cache=False, confirm=confirm)))
    results = [found[index] for index in range(len(EDITS))]
    assert [result.kinds for result in results] == list(EDITS.values())
    was_built_alone = "undeclared identifier 'missing'" in results[0].log
    assert was_built_alone == confirm
