import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gridfuse.sources.clouds.text_numbers import read_rows


@pytest.mark.parametrize("style", ["%.3f", "%g", "%.9g", "%+.18E", "%.30f", "%d"])
def test_numbers_are_those_of_pythons_own_parser(style):
    random = np.random.default_rng(0)
    values = random.normal(size=20_000) * 10.0 ** random.integers(-48, 42, 20_000)
    words = [style % value for value in values]
    words += ["nan", "-NaN", "inf", "-Infinity", "-0", ".5", "5.", "0e999", "1e99999999999999999999", "0" * 40 + "7"]
    with np.errstate(over="ignore"):
        expected = np.array([float(word) for word in words], np.float32)
    np.testing.assert_array_equal(read_rows("\n".join(words).encode(), [0], len(words))[:, 0], expected)


def test_columns_are_picked_past_blank_lines_comments_and_other_words():
    text = b"\r\n 1\tred 2  3 x\r\n# none\n\n4 - 5 6# last\nfaces"
    assert read_rows(text, [3, 0, 2], 2).tolist() == [[3, 1, 2], [6, 4, 5]]


@pytest.mark.parametrize("row", ["1,5 2", "1 2e", "1", "1 .", "1 --2", "1 nano", "1 0x2", "1 2.0.0"])
def test_a_bad_row_is_shown(row):
    with pytest.raises(ValueError, match=f"point 2 is '{row}'"):
        read_rows(f"0 0\n{row}\n0 0\n".encode(), [0, 1], 3)


@settings(derandomize=True, deadline=None, max_examples=500)
@given(st.text("019.+-einfa", min_size=1, max_size=6))
def test_a_word_is_taken_exactly_where_python_takes_it(word):
    try:
        with np.errstate(over="ignore"):
            expected = np.float32(float(word))
    except ValueError:
        with pytest.raises(ValueError):
            read_rows(word.encode(), [0], 1)
    else:
        np.testing.assert_array_equal(read_rows(word.encode(), [0], 1), [[expected]])
