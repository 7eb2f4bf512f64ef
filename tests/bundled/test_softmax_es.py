"""The bundled softmax shader is also valid ES, which its catalogue does not ask for by default."""

import pytest

from support import kharness

pytestmark = pytest.mark.needs("gl")


def test_the_catalogue_passes_as_310_es():
    done = kharness("run", "cases/softmax.yaml", "--set", "version=310 es")
    assert done.returncode == 0, done.stdout + done.stderr
