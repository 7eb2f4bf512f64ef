import subprocess

import pytest


@pytest.fixture
def shader():
    """The text of a shader that maps `src` to `dst`. `declarations` stands on line 5."""

    def text(body="dst[i] = src[i];", declarations="", element="float", size="local_size_x = 1"):
        return (
            "#version 450\n"
            "#extension GL_EXT_shader_explicit_arithmetic_types : require\n"
            f"layout({size}) in;\n"
            f"layout(binding = 0) buffer Src {{ {element} src[]; }};"
            f" layout(binding = 1) buffer Dst {{ {element} dst[]; }};\n"
            f"{declarations}\n"
            f"void main() {{\n    int i = int(gl_GlobalInvocationID.x);\n    {body}\n}}\n"
        )

    return text


@pytest.fixture
def run_all(run_kernel):
    def run(source, keys="", **options):
        lines = ["backend: vulkan", *(line.removeprefix(8 * " ") for line in keys.splitlines())]
        return run_kernel(source, "\n".join(lines), file="k.comp", **options)

    return run


@pytest.fixture
def run(run_all):
    def one(source, keys="", **options):
        (result,) = run_all(source, keys, **options)
        return result

    return one


@pytest.fixture
def compiled(project):
    """Leaves a shader's module in `k.spv`."""

    def write(source, *options):
        command = ["glslc", *options, project.write("own.comp", source), "-o", "k.spv"]
        subprocess.run(command, cwd=project.folder, check=True)
        return project.folder / "k.spv"

    return write
