"""A small kernel in a git repository, for the tests of the commands that read history."""

import os
import subprocess

CATALOGUE = """
version: 1
backend: opencl
source: k.cl
kernel: twice
params: {N: 5}
tensors:
  src: {shape: [N], dtype: float32}
  dst: {shape: [N], dtype: float32, role: output}
global: [N]
expect: {dst: 2 * src}
cases: [{name: twice}]
"""


def kernel(value="2 * src[i]", top=""):
    return (
        f"{top}\n__kernel void twice(__global const float *src, __global float *dst) {{\n"
        f"    int i = get_global_id(0);\n    dst[i] = {value};\n}}\n"
    )


class History:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(exist_ok=True)
        self.git("init", "-q", "-b", "main")

    def git(self, *arguments):
        env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        command = ["git", *identity, *arguments]
        return subprocess.check_output(command, cwd=self.folder, env=env, text=True).strip()

    def write(self, files):
        """None deletes a file."""
        for name, text in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if text is None else path.write_text(text)

    def commit(self, subject, files):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", subject)
        return self.git("rev-parse", "HEAD")

    def snapshot(self):
        """Every file's bytes, git's own included."""
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}
