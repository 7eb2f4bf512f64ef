"""Helpers that the tests share."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from textwrap import dedent
from unittest.mock import patch

from kharness.catalogue.selection import Query, select
from kharness.core.options import Options
from kharness.execution.runner import Runner

ROOT = Path(__file__).resolve().parents[1]
# pyopencl adds this to every build. With it, the agent and exported programs share PoCL's cache.
SAME_CACHE = {"POCL_EXTRA_BUILD_FLAGS": f"-I {Path(find_spec('pyopencl').origin).parent / 'cl'}"}


def kharness(*arguments, cwd=ROOT, env=None):
    """Run the real command line."""
    return subprocess.run(
        [sys.executable, "-m", "kharness", *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )


def remote_results(remote, groups, **options):
    """`remote` is the fixture's value.

    Variants that are grouped as they were for a local run make the same batches, which PoCL then
    need not compile again.
    """
    address, variables = remote
    with patch.dict(os.environ, variables), Runner() as runner:
        there = Options(remote=address, **options)
        return [result for variants in groups for result in runner.results(variants, there)]


class Project:
    """A user's folder."""

    def __init__(self, folder, runner):
        self.folder, self.runner = folder, runner

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    def variants(self, name, **query):
        selection = select(Query([self.folder / name], **query))
        return [choice.variant() for choice in selection.choices]

    def results(self, name, **options):
        """Run a catalogue on the shared workers, which is faster than the command line."""
        return self.runner.results(self.variants(name), Options(**options))

    def cli(self, *arguments, env=None):
        return kharness(*arguments, cwd=self.folder, env=env)

    def json(self, name):
        return json.loads((self.folder / name).read_text())
