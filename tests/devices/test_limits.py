"""The limits of drivers and of the machine are never a kernel's failure."""

import resource
import subprocess
import sys

import pytest

from kharness.devices.opencl.facts import Facts
from kharness.devices.opencl.refusals import KernelLimits, refusal
from kharness.devices.protocol import Dispatch

OCLGRIND = "/usr/lib/oclgrind/liboclgrind-rt-icd.so"
COPY = "dst[get_global_id(0)] = src[get_global_id(0)];"
PLAIN = "global const float *src, global float *dst"


def kernel(body=COPY, parameters=PLAIN, before=""):
    return f"{before}\nkernel void k({parameters}) {{ {body} }}"


REQUIRED = kernel(
    "int i = get_group_id(0) * 4 + get_local_id(0); dst[i] = src[i];",
    before="__attribute__((reqd_work_group_size(4, 1, 1)))",
)


@pytest.mark.parametrize("keys", ["", "local: [4]", "groups: [2]"])
def test_the_required_group_size_need_not_be_repeated(run_kernel, keys):
    assert run_kernel(REQUIRED, keys)[0].status == "pass"


def test_another_group_size_than_the_required_one_names_it(run_kernel):
    (result,) = run_kernel(REQUIRED, "local: [8]")
    assert result.status == "error"
    assert "reqd_work_group_size(4, 1, 1)" in result.findings[0].message


@pytest.mark.parametrize(
    ("extra", "keys", "words"),
    [
        ("", "local: [3]", "local must divide global"),
        ("", "global: [65536]\nlocal: [65536]", "holds at most"),
        (", local char *t", "args: {t: local(2**31)}", "bytes of local memory"),
    ],
)
def test_a_refused_launch_has_its_own_cause(run_kernel, extra, keys, words):
    (result,) = run_kernel(kernel(parameters=PLAIN + extra), keys)
    assert (result.status, words in result.findings[0].message) == ("error", True)


ROOMY = Facts(local_mem_size=4096, max_constant_buffer_size=4096, max_work_item_sizes=(8, 8, 8))


@pytest.mark.parametrize(
    ("code", "outcome", "words"),
    [
        ("INVALID_WORK_ITEM_SIZE", "OverLimit", "spans at most (8, 8, 8)"),
        ("OUT_OF_RESOURCES", "OverLimit", "registers, images or constant memory"),
        ("INVALID_GLOBAL_WORK_SIZE", "LaunchRefused", "more than the device can address"),
        ("INVALID_KERNEL_ARGS", "LaunchRefused", "an argument is not set"),
        ("MEM_OBJECT_ALLOCATION_FAILURE", "Unsupported", "cannot hold"),
        ("IMAGE_FORMAT_NOT_SUPPORTED", "Unsupported", "lacks an image's format"),
        ("error -9999", "LaunchRefused", "-9999"),
    ],
)
def test_errors_that_only_other_drivers_give_are_not_blamed_on_the_group(code, outcome, words):
    error = refusal(code, Dispatch(1, "k", (), (16,), (16,)), KernelLimits(1024, 1024), ROOMY)
    assert (type(error).__name__, words in str(error)) == (outcome, True)
    assert "divide" not in str(error)


@pytest.mark.parametrize(
    ("before", "declared", "keys", "status"),
    [
        ("typedef float image_value;", "global const image_value *src", "", "pass"),
        ("typedef global const float *image_row;", "image_row src", "", "pass"),
        ("", "read_only image1d_buffer_t src", "IMAGE", "error"),
        ("", "read_only image2d_array_t src", "IMAGE", "error"),
    ],
)
def test_an_image_is_known_by_its_type_and_not_by_a_name(
    run_kernel, before, declared, keys, status
):
    body = "" if keys else COPY
    keys = keys.replace("IMAGE", "tensors: {src: {axes: [w], layout: 1 w, storage: image2d}}")
    (result,) = run_kernel(kernel(body, f"{declared}, global float *dst", before), keys)
    assert result.status == status
    assert all("needs 'storage: image" in finding.message for finding in result.findings)


def test_a_typedef_of_an_image_binds_once_it_is_named(run_kernel):
    """It is not run: PoCL takes such an argument for a buffer."""
    source = kernel("", "picture src, global float *dst", "typedef image2d_t picture;")
    keys = "tensors: {src: {axes: [w], layout: 1 w, storage: image2d}}\n"
    assert run_kernel(source, keys, compile_only=True)[0].status == "error"
    (result,) = run_kernel(source, keys + "types: {picture: image2d_t}", compile_only=True)
    assert result.reason == "compiled, not run"


@pytest.mark.needs("oclgrind")
@pytest.mark.parametrize(("index", "code"), [("i", 0), ("i + 1", 1)])
def test_guards_fit_in_constant_memory_and_still_guard(run_kernel, project, index, code):
    constants = ", ".join(f"constant float *{name}" for name in ("src", "a", "b", "c", "d"))
    source = kernel(
        f"int i = get_global_id(0); dst[i] = src[{index}];", f"{constants}, global float *dst"
    )
    run_kernel(source, "args: {a: src, b: src, c: src, d: src}", compile_only=True)
    done = project.cli("run", "t.yaml", env={"OCL_ICD_VENDORS": OCLGRIND})
    assert "Oclgrind" in done.stdout
    assert (done.returncode, "past the end of 'src'" in done.stdout) == (code, bool(code))


@pytest.mark.needs("oclgrind")
@pytest.mark.parametrize(
    ("source", "keys", "statuses"),
    [
        (kernel(parameters=f"{PLAIN}, local char *t"), "args: {t: local(200000)}", {"pass"}),
        (kernel(parameters=f"{PLAIN}, local char *t"), "args: {t: local(2**30)}", {"skip"}),
        (kernel().replace("global const", "constant"), "params: {N: 20000}", {"pass"}),
        (kernel(), "params: {N: 2048}\nlocal: [2048]", {"pass"}),
        (kernel(), "options: -cl-std=CL3.0", {"pass", "skip"}),
        (kernel("oops;"), "", {"fail"}),
    ],
    ids=["local", "beyond", "constant", "group", "standard", "broken"],
)
def test_the_sanitizers_own_limits_are_not_red(run_kernel, source, keys, statuses):
    assert run_kernel(source, keys, sanitize=True)[0].status in statuses


def run_limited(project, limit, value):
    return subprocess.run(
        [sys.executable, "-m", "kharness", "run", "t.yaml", "-j", "1", "--no-cache"],
        cwd=project.folder,
        capture_output=True,
        text=True,
        check=False,
        preexec_fn=lambda: resource.setrlimit(limit, (value, value)),
    )


@pytest.mark.parametrize(("extra", "code"), [("", 0), ("dst[1 << 18] = 0;", 1)])
def test_a_limit_on_address_space_leaves_the_fences_up(run_kernel, project, extra, code):
    run_kernel(kernel(COPY + extra), compile_only=True)
    done = run_limited(project, resource.RLIMIT_AS, 8_000_000 * 1024)
    assert (done.returncode, "SIGSEGV" in done.stdout) == (code, bool(code))


def test_a_driver_that_cannot_write_its_files_is_an_error(run_kernel, project, monkeypatch):
    run_kernel(kernel(), compile_only=True)
    monkeypatch.setenv("POCL_CACHE_DIR", str(project.folder / "pocl"))
    done = run_limited(project, resource.RLIMIT_FSIZE, 2048)
    assert (done.returncode, "the driver cannot write to" in done.stdout) == (2, True)


def test_mixed_pointer_types_are_told_of_the_pragma_where_they_are_an_error(run_kernel):
    strict = '#pragma clang diagnostic error "-Wincompatible-pointer-types"\n'
    (result,) = run_kernel(kernel("global int *same = dst;", before=strict))
    assert "clang diagnostic warning" in " ".join(result.findings[0].diagnosis)
