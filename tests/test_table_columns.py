"""What becomes of a column, in a file and in a frame alike."""

import io

import numpy as np
import pandas as pd
import pytest
from reading import read_table

from sgsim import Design

pytestmark = pytest.mark.filterwarnings("ignore:Left out")

A = np.arange(24.0) * 7 % 24
RAW = {"standardize": False, "intercept": False}


@pytest.fixture(params=["file", "frame"])
def read(request):
    def read(columns, y=1 + 2 * A, **options):
        X = pd.DataFrame({"a": A} | columns)
        if request.param == "frame":
            return Design.from_data(X, y, **RAW, **options)
        return Design.from_csv(
            io.StringIO(X.assign(y=y).to_csv(index=False)), "y", **RAW, **options
        )

    return read


@pytest.mark.parametrize(
    "levels",
    [
        ["1Fam", "2fmCon", "Duplex"],
        ["1. Male", "2. Female"],
        ["1. <=Good", "2. >=Very Good"],
        ["2", "3", "4", "5more"],
        ["1", "2", "3+"],
        ["18-24", "25-34", "35+"],
        ["1st", "2nd", "3rd"],
        ["1.2.3", "1.2.4"],
    ],
)
def test_levels_that_start_with_a_digit(read, levels):
    design = read({"c": levels * (24 // len(levels))})
    assert design.features == ("a", *(f"c={level}" for level in levels))
    assert design.X[:, 1:].tolist() == np.eye(len(levels))[np.arange(24) % len(levels)].tolist()


def test_a_stray_word_is_an_error_that_names_both_remedies_and_every_column(read):
    columns = {"b": [*A[1:], "n.d."], "c": ["oops", *[1, 2] * 11, 1]}
    with pytest.raises(ValueError, match=r"(?s)'b': 'n.d.'.*'c': 'oops'.*missing=.*categorical="):
        read(columns)
    design = read(columns, missing="N.D.", categorical="c")
    assert (design.n, design.features) == (23, ("a", "b", "c=1", "c=2", "c=oops"))


@pytest.mark.parametrize("last", ["3+", "5more"])
def test_a_rare_last_level(read, last):
    design = read({"a": np.arange(100), "c": [last, last, *"12" * 49]}, y=np.arange(100) % 7)
    assert design.features == ("a", "c=1", "c=2", f"c={last}")


def test_spreadsheet_errors_among_few_values_are_no_level(read):
    with pytest.raises(ValueError, match="'#DIV/0!' is not a number"):
        read({"c": ["1", "2", "#DIV/0!"] * 8})


def test_the_accounting_format(read):
    cells = [" $  1,200.50 ", " $ -   ", " $ (3.00)"]
    assert read({"c": cells * 8}).X[:3, 1].tolist() == [1200.5, 0, -3]


def test_dollars_with_a_comma_are_ambiguous_among_decimal_commas():
    with pytest.raises(ValueError, match=r"'\$155,123' is ambiguous"):
        read_table(io.StringIO("a;y\n$155,123;0,5\n$950;1,5\n"), "y")


def test_durations_are_left_out(read):
    assert read({"c": pd.to_timedelta(A % 3, unit="h")}).features == ("a",)


def test_two_units_are_an_error(read):
    with pytest.raises(ValueError, match="'500 g' is not a number like '0 kg'"):
        read({"c": [*(f"{k} kg" for k in range(23)), "500 g"]})


def test_two_decimal_marks_among_few_values_are_no_levels(read):
    with pytest.raises(ValueError, match="'2,5' is not a number"):
        read({"c": ["1.5", "1.5", "2,5"] * 8})


def test_a_code_has_one_value(read):
    assert read({"c": [9.999, 9999, *A[2:]]}, missing=[9.999]).X[0, 1] == 9999


def test_a_target_of_true_and_false(read):
    assert read({}, y=A > 5).y.tolist() == (A > 5).tolist()


@pytest.mark.parametrize(("gaps", "shape"), [(12, (12, 2)), (13, (24, 1))])
def test_a_column_that_is_more_than_half_missing_is_left_out(read, gaps, shape):
    design = read({"c": [*[np.nan] * gaps, *range(24 - gaps)]})
    assert design.X.shape == shape
    assert any("'c', because more than half" in note for note in design.notes) == (gaps > 12)


@pytest.mark.parametrize(
    ("code", "others"),
    [
        (-999, A - 12),
        (32767, A),
        (-200, 600 + 60 * A),
        (9999, A),
        (99, A % 5),
        (-9, A % 2),
        (-999.9, A / 10),
        (-999, 25 * (A - 12)),
        (-999, np.ones(24)),
        (-999, np.where(A < 20, 0, A)),
        (9999, np.where(A < 20, 0, A)),
    ],
)
def test_a_code_stops_the_read_and_either_answer_goes_on(read, code, others):
    columns = {"c": [code, code, code, *others[3:]]}
    with pytest.raises(ValueError, match=rf"{code} repeats .* 'c'.*missing=\[{code}\].*\['c='\]"):
        read(columns)
    assert read(columns, missing=[code]).X[:, 1].tolist() == others[3:].tolist()
    assert read(columns, missing=["c="]).X[:, 1].tolist() == columns["c"]


@pytest.mark.parametrize("codes", [(99, 98), (-999, -998), (-999, 9999)])
def test_one_code_does_not_hide_another(read, codes):
    columns = {"c": [*codes, *codes, *A[4:] % 5]}
    for given, named in [((), codes[0]), (codes[:1], codes[1])]:
        with pytest.raises(ValueError, match=f"{named} repeats"):
            read(columns, missing=given)
    assert read(columns, missing=codes).X[:, 1].tolist() == (A[4:] % 5).tolist()


def test_missing_is_not_a_dict(read):
    with pytest.raises(ValueError, match="text like 'age=99'"):
        read({}, missing={"a": 99})


def test_a_code_in_the_target(read):
    with pytest.raises(ValueError, match=r"-999 repeats .* of 'y', 'c'.*--missing 'y='"):
        read({"c": [*A[2:], -999, -999]}, y=[-999, -999, *A[2:]])


def test_a_code_of_one_column_spares_the_others(read):
    design = read({"c": [99, 99, *A[2:] % 5], "d": 80 + A}, missing=["c=99"])
    assert design.X[:, 2].tolist() == (80 + A[2:]).tolist()
    assert 99 in design.X[:, 2]


@pytest.mark.parametrize(
    "cells",
    [
        [0] * 20 + [5000, 5100, 5200, 5300],
        [0] * 20 + [1, 2, 500, 500],
        [0] * 20 + [100] * 4,
        [0] * 20 + [999] * 4,
        [0] * 20 + [1, 2, 9, 9],
        [0] * 19 + [114, 7688, 15024, 99999, 99999],
        [0] * 20 + [-100, -100, -5000, -5000],
        [0] * 13 + [*range(1, 10), 500, 500],
        [-196, 4, 25, 37] * 6,
        [99.5, 99.6, 99.9, 99.99] * 6,
        [*np.minimum(30_000 * A, 500_001)],
        [*A[2:] * 5000, 1_057_448, 1_057_448],
        [1, 10, 100, 1000] * 6,
        [*A[1:], 1e6],
    ],
)
def test_zeros_caps_and_one_outlier_are_data(read, cells):
    assert read({"c": cells}).X[:, 1].tolist() == cells


@pytest.mark.parametrize("others", ["1;2", "0,5;1", "0.5;1"])
def test_a_point_before_three_digits_is_ambiguous_among_semicolons(others):
    with pytest.raises(ValueError, match=r"line 2, column 'a': '1\.200' is ambiguous"):
        read_table(io.StringIO(f"a;b;y\n1.200;{others}\n950;3;4\n"), "y")


def test_decimal_commas_that_split_the_cells_are_named():
    with pytest.raises(ValueError, match="decimal commas"):
        read_table(io.StringIO("a,y,,\n1,5,2,25\n3,5,4,75\n2,5,1,25\n"), "y")


def test_a_sensor_log_with_dates_decimal_commas_codes_and_padding():
    rows = [f"10/03/2004;{k}.00.00;{k},5;{-200 if k < 3 else 900 + 9 * k};;" for k in range(24)]
    content = "\n".join(["Date;Time;CO;y;;", *rows, *[";;;;;"] * 40])
    with pytest.raises(ValueError, match="-200 repeats"):
        read_table(io.StringIO(content), "y")
    table = read_table(io.StringIO(content), "y", missing=-200)
    assert table.X.tolist() == [[k + 0.5] for k in range(3, 24)]


@pytest.mark.parametrize("other", ["1.234,5", "1.234.567"])
def test_a_point_separates_thousands_if_another_column_proves_it(other):
    table = read_table(io.StringIO(f"a;b;y\n1.200;{other};0,5\n950;3;4\n"), "y")
    assert table.X[:, 0].tolist() == [1200, 950]


def test_a_feature_may_have_the_name_of_the_response():
    design = Design.from_data(pd.DataFrame({"y": A}), -A, **RAW)
    assert design.features == ("y",)
    assert (design.X[:, 0].tolist(), design.y.tolist()) == (A.tolist(), (-A).tolist())
