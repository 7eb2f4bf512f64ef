"""The preprocessor that reads sources takes words as a compiler does."""

import pytest

from kharness.languages.preprocessor import Preprocessor

PASTING = {"CAT_(a, b)": "a##b", "CAT(a, b)": "CAT_(a, b)", "BITS": "16f", "D": "3"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("CAT(rgba, 16f)", ["rgba16f"]),
        ("CAT(rgba, BITS)", ["rgba16f"]),
        ("CAT(r, CAT(32, f))", ["r32f"]),  # Mesa refuses to paste these, so no shader shows it
        ("CAT(image, 2D)", ["image2D"]),
        ("1-D", ["1", "-", "3"]),
    ],
)
def test_a_number_with_letters_is_one_word(text, words):
    assert [word for word, _ in Preprocessor(PASTING).expand(text)] == words
