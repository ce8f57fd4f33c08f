import numpy as np
import pyarrow as pa
import pytest

from promdif.tasks.ingest.cells import ReadError, convert_to_text
from promdif.tasks.ingest.notation import (
    detect_date_format,
    detect_decimal_mark,
    parse_dates,
    parse_numbers,
)


@pytest.mark.parametrize(
    "cells",
    [
        ["１２３４", "-0.5", "12345.6"],
        ["1,234", "−.5", "12,345.60"],
        ["1.234", "-0,5", "12.345,6"],
        [" 1 234", "-5e-1", "+12'345.6"],
    ],
)
def test_numbers_are_read_by_what_their_column_shows(cells):
    cells = pa.array([*cells, "12¹", "1,23,4", None])
    numbers = parse_numbers(cells, detect_decimal_mark(cells, has_semicolons=False))
    np.testing.assert_array_equal(numbers, [1234, -0.5, 12345.6, np.nan, np.nan, np.nan])


def test_true_numbers_keep_their_value_among_text_with_decimal_commas():
    cells = convert_to_text(["29,1", "23,2", "1.000", 27.0, 1.234])
    numbers = parse_numbers(cells, detect_decimal_mark(cells, has_semicolons=False))
    assert numbers.tolist() == [29.1, 23.2, 1000, 27, 1.234]


def test_a_point_before_three_digits_is_ambiguous_only_beside_semicolons():
    assert detect_decimal_mark(pa.array(["1.234"]), has_semicolons=False) == "."
    with pytest.raises(ReadError):
        detect_decimal_mark(pa.array(["1.234"]), has_semicolons=True)


@pytest.mark.parametrize(
    "cells",
    [
        ["1970-01-02", "1970-02-13T18:00:00+01:00"],
        ["02/01/1970", "13/02/1970 18:00"],
        ["1/2/1970", "2/13/1970 6:00 PM"],
        ["02.01.1970", "13.02.1970 18:00:00"],
        ["02JAN1970", "13FEB1970:18:00:00"],
    ],
)
def test_dates_are_read_by_what_their_column_shows(cells):
    cells = pa.array([*cells, "unknown", None])
    np.testing.assert_array_equal(
        parse_dates(cells, detect_date_format(cells)), [1, 43.75, np.nan, np.nan]
    )


@pytest.mark.parametrize("cell", ["13/02/70", "1970", "45123"])
def test_what_only_resembles_a_date_is_refused(cell):
    with pytest.raises(ReadError):
        detect_date_format(pa.array([cell]))


def test_excels_day_counts_are_read_on_request():
    assert parse_dates(pa.array(["25570", "25612,75"]), "excel").tolist() == [1, 43.75]


def test_a_long_id_stored_as_a_float_keeps_its_digits():
    assert convert_to_text([123456789012345.0, 0.5, np.nan]).to_pylist() == [
        "123456789012345",
        "0.5",
        None,
    ]
