"""One set of compiled objects for all the tests of `export`."""

import pytest

from export_support import Programs


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    return Programs(tmp_path_factory)
