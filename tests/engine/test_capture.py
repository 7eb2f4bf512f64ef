"""What a worker printed reaches the report, without the compiler's counts."""

import pytest

from kharness.execution.capture import Capture


@pytest.mark.parametrize(
    "tally", ["2 warnings generated.", "1 error generated.", "1 warning and 4 errors generated."]
)
def test_a_compilers_tally_is_not_the_kernels_output(tmp_path, tally):
    with (tmp_path / "output").open("a+") as file:
        print(f"x = 1\n{tally}\n3 values generated.", file=file, flush=True)
        assert Capture(file.fileno()).text() == "x = 1\n3 values generated."
