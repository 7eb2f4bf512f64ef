"""Exports variants, and builds and runs the C programs."""

import os
import re
import shutil
import subprocess

import yaml

from kharness.catalogue.selection import Query, select
from kharness.core.options import ExportRequest, Options
from kharness.tools.export.exporter import export, exportable, record
from support import ROOT, SAME_CACHE

GALLERY = ROOT / "tests" / "gallery"
STRICT = ("-Wall", "-Wextra", "-Werror", "-trigraphs")
QUICK_LINKER = ["-fuse-ld=gold"] if shutil.which("ld.gold") else []
COPY = """
    kernel void k(global const float *src, global float *dst) {
        int x = get_global_id(0);
        dst[x] = src[x] + (x == WRONG_AT);
    }
"""
CATALOGUE = """
    version: 2
    backend: opencl
    source: k.cl
    kernel: k
    defines: {WRONG_AT: 5}
    tensors:
      src: {shape: [8], dtype: float32}
      dst: {shape: [8], axes: [x], dtype: float32, role: output}
    global: [8]
    expect: {dst: src}
    checks: {harsh: false}
"""


class Programs:
    """Builds exported folders. The same C is compiled once."""

    def __init__(self, folders):
        self.folders, self.objects, self.built = folders, [], {}

    def build(self, files):
        folder = self.folders.mktemp("repro")
        for name, content in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(content)
        code = tuple(content for name, content in files.items() if name.endswith((".c", ".h")))
        if code in self.built:
            shutil.copy(self.built[code], folder)
            return folder
        self.built[code] = folder / "repro"
        own = [name for name in files if re.fullmatch(r"(main|layout_\d+)\.c", name)]
        if not self.objects:  # some warnings need the optimiser
            shared = [name for name in files if name.endswith(".c") and name not in own]
            subprocess.run(["cc", "-O1", *STRICT, "-c", *shared], cwd=folder, check=True)
            self.objects = list(folder.glob("*.o"))
        command = ["cc", *STRICT, *QUICK_LINKER, *own, *self.objects, "-o", "repro", "-ldl", "-lm"]
        subprocess.run(command, cwd=folder, check=True)
        return folder

    def run(self, files):
        return run(self.build(files))


def run(folder, *arguments, cwd="/", under=(), **env):
    done = subprocess.run(
        [*under, folder / "repro", *arguments],
        cwd=cwd,
        env={**os.environ, **SAME_CACHE, **env},
        capture_output=True,
        errors="replace",
        timeout=600,
        check=False,
    )
    return done.returncode, done.stdout + done.stderr


def gallery_pair(case):
    query = Query([GALLERY / f"{case.partition('/')[0]}.yaml"], [case])
    variants = [one.variant() for one in select(query).choices]
    by_fault = {one.params["fault"]: one for one in variants if one.case == case}
    return by_fault[True], by_fault[False]


def write_case(project, source=COPY, version=2, **keys):
    project.write("k.cl", source)
    catalogue = yaml.safe_load(CATALOGUE) | {"version": version, "cases": [{"name": "c"}]} | keys
    project.write("t.yaml", yaml.safe_dump(catalogue, sort_keys=False))
    (variant,) = project.variants("t.yaml")
    return variant


def exported(project, source=COPY, **keys):
    (variant,) = exportable([write_case(project, source, **keys)])
    return export(variant, project.runner, Options())


def recorded(variant, runner, probe="mixed", may_launch=False, **options):
    """The files for some data, whatever the verdict on it."""
    plain = Options(batch=False, cache=False, **options)
    return record(variant, runner, plain, ExportRequest(probe, may_launch)).exported


def edited(files, old, new):
    """As a vendor would change the source."""
    assert old.encode() in files["kernel.cl"]
    return files | {"kernel.cl": files["kernel.cl"].replace(old.encode(), new.encode())}
