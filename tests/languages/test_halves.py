"""A struct's half field gives a kernel the loose limits of half arithmetic only if it has some."""

import pytest

from kharness.languages.lexer import words_of
from kharness.languages.opencl.halves import computes_in_half

SOURCE = """
typedef struct {{ half d; char q[8]; half2 range; half each[4]; }} Block;
kernel void k(global Block *b, global Block **rows, global float *y, float sum, int n) {{ {} }}
"""


@pytest.mark.parametrize(
    ("statement", "is_half"),
    [
        ("y[0] += sum * rows[n][n + 1].d;", False),
        ("y[0] = b->d * sum;", False),
        ("y[0] = y[b[0].q[1]] * b[1].range.x + b[0].each[n] / 2.0f;", False),
        ("float d = b[n].d; y[0] = (float)b[1].d * n;", False),
        ("b[0].d = sum;", False),
        ("y[0] = b[0].d * (sum + 0.0f);", False),
        ("y[0] = (float)b[0].q[0] * b[0].d * n;", False),
        ("y[0] = 1 + sum * n * b[0].d;", False),
        ("y[0] = sum + n * b[0].d;", True),
        ("y[0] = b[0].d * n * sum;", True),
        ("y[0] = (int)sum * b[0].d;", True),
        ("Block t; t.d = sum; y[0] = t.d * 3.0f;", True),
        ("y[0] = b[0].d * n;", True),
        ("y[0] = b[0].q[0] * b[0].d * sum;", True),
        ("y[0] = b[0].d * b[1].d * sum;", True),
        ("y[0] = (b[0].d + b[1].d) * sum;", True),
        ("y[0] = sqrt(b[0].d) * sum;", True),
        ("b[0].d += sum;", True),
        ("half d = b[0].d;", True),
    ],
)
def test_a_half_field(statement, is_half):
    assert computes_in_half(words_of(SOURCE.format(statement))) is is_half
