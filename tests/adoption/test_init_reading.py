"""What `kharness init` reads from a source alone, and what it refuses to guess."""

import pytest
import yaml

from kharness.languages.files import SourceFiles
from kharness.languages.includes import Request
from kharness.languages.registry import language_of
from kharness.tools.init.analysis import analyse
from kharness.tools.init.choice import chosen_entries
from kharness.tools.init.compiler import Build
from kharness.tools.init.draft import Draft
from kharness.tools.init.settling import Setting

BLANK = "FILL_IN"
STORE = "kernel void k(global int *dst) { dst[0] = %s; }"


class NoCompiler:
    absence = "no device"

    def build(self, program, entry):
        return Build(None, self.absence)


@pytest.fixture
def case(project):
    def draft(source, **given):
        unit = SourceFiles().unit(Request(project.write("k.cl", source)), given)
        setting = Setting(language_of("opencl"), NoCompiler(), given, {}, ())
        [(name, entry)] = chosen_entries(setting, unit, ()).items()
        lines = Draft(analyse(setting, unit, name, entry), setting.language).lines()
        return yaml.safe_load("\n".join(lines))

    return draft


@pytest.mark.parametrize(
    ("declaration", "name", "dtype"),
    [
        ("global const short *buffer", "buffer", "int16"),
        ("global const float *uniform", "uniform", "float32"),
        ("global const uchar (*const table)[6]", "table", "uint8"),
        ("constant int table[]", "table", "int32"),
        ("global const unsigned long int *restrict x", "x", "uint64"),
        ("global const signed char *x __attribute__((aligned(4)))", "x", "int8"),
        ("Rows x", "x", "uint16"),
    ],
)
def test_no_kind_of_pointer_is_dropped(case, declaration, name, dtype):
    source = f"""
        typedef global const ushort *Rows;
        kernel void k({declaration}, global int *dst) {{ dst[0] = {name}[0]; }}
    """
    assert case(source)["tensors"][name] == {"shape": BLANK, "dtype": dtype}


@pytest.mark.parametrize("storage", ["image1d_buffer", "image2d_array", "image3d"])
def test_an_image_keeps_its_kind(case, storage):
    source = f"kernel void k({storage}_t src, global uint4 *dst) {{ *dst = read_imageui(src, 0); }}"
    assert case(source)["tensors"]["src"] == {"shape": BLANK, "dtype": "uint32", "storage": storage}


@pytest.mark.parametrize(
    ("body", "given", "dtype"),
    [
        ("*dst = 2 * src[1];", {}, "uint8"),
        ("*dst = *(global short *)(src + 2);", {}, "int16"),
        ("*dst = *(global TYPE *)src;", {"TYPE": "ushort"}, "uint16"),
        ("*dst = *(global TYPE *)src;", {}, "$dtype"),
        ("global uchar *at = src + 4; *dst = vload2(0, (global long *)at).x;", {}, "int64"),
        ("*dst = vload_half(0, (global half *)&src[2]);", {}, "float16"),
        ("View view = viewed(src); *dst = ((global uint *)view.ptr)[view.n];", {}, "uint32"),
        ("*dst = *(global short *)src + *(global float *)(src + 4);", {}, BLANK),
        ("*dst = UNSEEN(src);", {}, BLANK),
        ("*dst = 1;", {}, BLANK),
    ],
)
def test_a_pointer_to_bytes_holds_what_it_is_read_as(case, body, given, dtype):
    source = f"""
        typedef struct {{ global uchar *ptr; int n; }} View;
        View viewed(global uchar *first) {{ View made = {{.ptr = first, .n = 1}}; return made; }}
        kernel void k(global uchar *src, global int *dst) {{ {body} }}
    """
    assert case(source, **given)["tensors"]["src"]["dtype"] == dtype


@pytest.mark.parametrize(
    ("body", "role"),
    [
        ("*dst = out[0];", "input"),
        ("if (out) *dst = *out;", "input"),
        ("if (out) *dst = 1;", BLANK),
        ("put(out + 1);", "output"),
        ("global int *to = *dst == 1 ? out : dst; to[0] = 1;", "output"),
        ("atomic_inc(&out[1]);", "inout"),
        ("(*out)++;", "inout"),
        ("UNSEEN(out);", BLANK),
    ],
)
def test_a_role_follows_from_use_and_never_from_a_name(case, body, role):
    source = f"""
        void put(global int *to) {{ vstore2((int2)0, 0, to); }}
        kernel void k(global int *out, global int *dst) {{ {body} dst[1] = 0; }}
    """
    assert case(source)["tensors"]["out"].get("role", "input") == role


def test_a_declared_type_that_the_code_contradicts_is_a_blank(case):
    drafted = case("kernel void k(global float *dst) { *(global short *)dst = 1; }")
    assert drafted["tensors"]["dst"]["dtype"] == BLANK


def test_an_image_behind_a_typedef_is_a_tensor(case):
    source = """
        typedef image2d_t Picture;
        kernel void k(Picture src, global int4 *dst) { *dst = read_imagei(src, (int2)0); }
    """
    drafted = case(source)
    assert drafted["tensors"]["src"] == {"shape": BLANK, "dtype": "int32", "storage": "image2d"}
    assert drafted["types"] == {"Picture": "image2d_t"}


def test_a_packed_struct_is_a_blank_and_no_macro(case):
    source = """
        struct __attribute__((packed)) Pair { char a; int b; };
        kernel void k(global struct Pair *dst) { dst->b = 1; }
    """
    drafted = case(source)
    assert (drafted["tensors"]["dst"]["dtype"], drafted.get("defines")) == (BLANK, None)


def test_macros_in_mixed_case_are_found_with_no_compiler(case):
    assert case(STORE % "convertToDT(rowsPerItem)")["defines"].keys() == {
        "convertToDT",
        "rowsPerItem",
    }


def test_a_directive_with_no_operand_is_left_to_the_compiler(case):
    assert list(case(f"#ifdef\n#endif\n#undef\n{STORE % 1}")["tensors"]) == ["dst"]


def test_parts_of_names_in_a_call_that_waits_for_a_number_are_no_macros(case):
    source = """
        #define CLEAR_AT(i) dst[i] = 0
        #define TIMES_1(what) what##_AT(0)
        #define TIMES_2(what) TIMES_1(what); what##_AT(1)
        #define TIMES_(n, what) TIMES_##n(what)
        #define TIMES(n, what) TIMES_(n, what)
        kernel void k(global int *dst) { TIMES(COUNT, CLEAR); }
    """
    assert case(source)["defines"] == {"COUNT": "$COUNT"}


def test_macros_that_the_source_defines_in_a_branch_are_switched_on(case):
    source = f"#if MODE == 5\n#define LOW 1\n#define HIGH 2\n#endif\n{STORE % 'LOW + HIGH'}"
    assert case(source)["defines"] == {"MODE": "$MODE"}


def test_a_type_in_a_cast_is_not_taken_for_a_variable(case):
    assert case(STORE % "(const TYPE)1")["defines"] == {"TYPE": BLANK}


def test_a_macro_whose_own_name_is_pasted_is_found(case):
    source = f"""
        #define LOAD_1(t) t[1]
        #define LOAD_2(t) t[2]
        #define LOAD__(n) LOAD_##n
        #define LOAD_(n) LOAD__(n)
        #define LOAD(t) LOAD_(t##_LANES)(t)
        {STORE % "LOAD(dst)"}
    """
    assert case(source)["defines"] == {"dst_LANES": "$dst_LANES"}


def test_a_type_that_hangs_on_an_unknown_number_is_a_blank(case):
    source = """
        #if BITS == 16
        typedef short word;
        #else
        typedef int word;
        #endif
        kernel void k(global word *dst) { dst[0] = 1; }
    """
    drafted = case(source)
    assert (drafted["params"]["BITS"], drafted["tensors"]["dst"]["dtype"]) == (BLANK, BLANK)
    assert case(source, BITS="16")["tensors"]["dst"]["dtype"] == "int16"


@pytest.mark.parametrize(
    "source",
    [
        f"#ifdef lanes\n{STORE % 'lanes'}\n#endif",
        f"#if defined(lanes) && lanes > 1\n{STORE % 1}\n#endif",
        f"#ifdef lanes\n#ifdef WIDE\nconstant int n = lanes;\n#endif\n{STORE % 1}\n#endif",
        f"#ifndef lanes\n#error\n#endif\n#define TWICE (2 * lanes)\n{STORE % 'TWICE'}",
    ],
    ids=["used", "compared", "in-a-dead-branch", "through-a-macro"],
)
def test_a_macro_whose_value_matters_is_a_blank_and_never_true(case, source):
    drafted = case(source)
    assert (drafted["defines"]["lanes"], drafted["params"]["lanes"]) == ("$lanes", BLANK)


FLAGS = [f"F{n}" for n in range(20)]


@pytest.mark.parametrize(
    ("before", "guard", "wanted"),
    [
        ("", " && ".join(f"defined({flag})" for flag in FLAGS), dict.fromkeys(FLAGS, True)),
        ("", "!(!defined(A) || defined(B)) && (C == 0x10 || D)", {"A": True, "C": 16}),
        ("#ifndef MODE\n#define MODE 0\n#endif", "MODE == 2", {"MODE": 2}),
        ("#define IS_WIDE (KIND == 5)", "IS_WIDE", {"KIND": 5}),
        ("#ifdef FAST\n#define PATH 1\n#else\n#define PATH 0\n#endif", "PATH == 1", {"FAST": True}),
        ("#if defined(A)\n#elif defined(B)\n#else\n#error\n#endif", "!defined(A)", {"B": True}),
    ],
    ids=["many", "nested", "default", "macro", "derived", "error"],
)
def test_a_guard_that_can_be_met_is_met(case, before, guard, wanted):
    drafted = case(f"{before}\n#if {guard}\n{STORE % 1}\n#endif")
    found = {n: drafted["params"].get(n, value) for n, value in drafted["defines"].items() if value}
    assert found == wanted


def test_of_several_definitions_the_given_macros_choose(case):
    source = """
        #if defined(A)
        kernel void k(global int *first) { *first = 1; }
        #elif defined(B)
        kernel void k(global int *second) { *second = 1; }
        #endif
    """
    assert list(case(source)["tensors"]) == ["first"]
    assert list(case(source, B="1")["tensors"]) == ["second"]


def test_a_macro_that_is_pasted_into_the_signature_keeps_its_arguments(case):
    source = """
        #define TAKE_PLAIN(t) global int *t
        #define TAKE_COUNTED(t) global int *t, int t##_count
        #define PASTE(t, how) TAKE_##how(t)
        #define TAKE(t, how) PASTE(t, how)
        kernel void k(TAKE(dst, HOW)) { *dst = 1; }
    """
    drafted = case(source)
    assert (drafted["defines"], list(drafted["tensors"])) == ({"HOW": BLANK}, ["dst"])


@pytest.mark.parametrize(
    ("value", "requires"),
    [("sub_group_reduce_add(1)", ["subgroups"]), ("(half)1 * 2", ["fp16"]), ("1", None)],
)
def test_features_in_use_are_required(case, value, requires):
    assert case(STORE % value).get("requires") == requires


def test_strides_of_no_clear_owner_are_blanks_beside_a_padding_sweep(case):
    drafted = case("kernel void k(global int *a, global int *b, int pitch) { a[pitch] = *b; }")
    assert (drafted["let"], drafted["params"]["pad"]) == ({"pitch": BLANK}, [0, 3])
    assert [tensor["padding"] for tensor in drafted["tensors"].values()] == [BLANK, BLANK]


@pytest.mark.parametrize(
    ("body", "role"),
    [
        ("vstore2((int2)0, 0, items[1].pair);", "output"),
        ("global short *to = (global short *)items->pair; *to += 1;", "inout"),
        ("items = (global Item *)items->pair; *dst = items->pair[0];", "input"),
    ],
)
def test_a_member_that_is_an_array_is_followed_as_a_pointer(case, body, role):
    source = f"""
        typedef struct {{ int pair[2]; }} Item;
        kernel void k(global Item *items, global int *dst) {{ {body} dst[1] = 0; }}
    """
    items = case(source)["tensors"]["items"]
    assert (items.get("role", "input"), items["fields"]) == (role, {"pair": "int32[2]"})


def test_long_trails_are_followed_to_their_end(case):
    calls = "".join(f"void f{i + 1}(global int *p) {{ f{i}(p); f{i}(p + 1); }}" for i in range(30))
    steps = "".join(f"global int *p{i + 1} = p{i} + 1;" for i in range(300))
    source = f"""
        void f0(global int *p) {{ *p = 1; }} {calls}
        kernel void k(global int *p0) {{ {steps} f30(p300); }}
    """
    assert case(source)["tensors"]["p0"]["role"] == "output"


@pytest.mark.parametrize(
    ("name", "body", "value"),
    [
        ("src_step", "*dst = src[y * src_step + 1];", "src.stride[0]"),
        ("src_step", "int at = mad24(y, (src_step), 1); *dst = src[at];", "src.stride[0]"),
        ("src_step", "*dst = below(src, y, src_step);", "src.stride[0]"),
        ("src_step", "*dst = *(global int *)(BYTES + y * src_step);", "src.byte_stride[0]"),
        ("src_step", "*dst = src[(y * src_step + 1) * 3];", BLANK),
        ("src_step", "*dst = src[y * src_step * 3];", BLANK),
        ("src_step", "int at = y * src_step; *dst = src[at * y];", BLANK),
        ("src_step", "*dst = src[mad24(y, src_step, 4) >> 2];", BLANK),
        ("src_step", "src_step /= 4; *dst = src[y * src_step];", BLANK),
        ("src_step", "*dst = vload2(y * src_step, src).x;", BLANK),
        ("src_step", "*dst = ((global int2 *)src)[y * src_step].x;", BLANK),
        ("src_step", "dst[y * src_step] = src[y * src_step];", BLANK),
        ("src_step", "*dst = src[y * src_step + y * batch_step];", BLANK),
        ("src_offset", "src += src_offset; *dst = *src;", "src.offset"),
        ("src_offset", "*dst = *src + src_offset;", BLANK),
        ("src_offset", "*dst = src[y - src_offset];", BLANK),
        ("stride_x", "*dst = x[y * stride_x];", BLANK),
    ],
)
def test_a_stride_or_offset_is_bound_only_as_the_code_bears_out(case, name, body, value):
    drafted = case(f"""
        #define BYTES (global char *)src
        int below(global int *top, int rows, int pitch) {{ return top[rows * pitch]; }}
        kernel void k(global int *src, global int *x, global int *dst,
                      int {name}, int batch_step) {{
            int y = get_global_id(0); {body}
        }}
    """)
    assert (drafted["let"] | drafted.get("args", {}))[name] == value


def test_the_plainest_definition_of_a_macro_is_chosen(case):
    source = """
        #ifdef SINGLE
        #ifdef WIDE
        #define ELEMENT float4
        #else
        #define ELEMENT float
        #endif
        #endif
        kernel void k(global ELEMENT *dst) { dst[0] = 1; }
    """
    assert case(source)["defines"] == {"SINGLE": True, "WIDE": False}
