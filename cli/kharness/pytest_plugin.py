"""The part of the pytest plugin that every session loads: its flags, and nothing else."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("kharness", "GPU kernel catalogues").addoption
    add("--kharness", action="store_true", help="Collect catalogues: one test per variant.")
    add("--kharness-device", action="append", default=[], metavar="NAME", help="As --device.")
    add("--kharness-remote", metavar="WHERE", help="As --remote.")
    add("--kharness-define", action="append", default=[], metavar="NAME[=VALUE]", help="As -D.")
    add("--kharness-options", action="append", default=[], metavar="TEXT", help="As --options.")
    add("--kharness-seed", type=int, default=0, metavar="N", help="Seed of the data.")
    add("--kharness-timeout", type=float, metavar="SECONDS", help="Limit for one launch.")
    add("--kharness-jobs", type=int, metavar="N", help="Worker processes.")
    add("--kharness-sanitize", action="store_true", help="Run under Oclgrind.")
    add("--kharness-fail-on-skip", action="store_true", help="Fail a variant that is skipped.")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("kharness"):
        from kharness.pytest_catalogues import Catalogues

        config.pluginmanager.register(Catalogues(config), "kharness-catalogues")
