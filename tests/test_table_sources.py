"""One table gives one design, whatever holds it."""

import bz2
import gzip
import io
import lzma
import pickle
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from reading import read_table
from scipy import sparse
from typer.testing import CliRunner

from sgsim import Design
from sgsim.checks import LimitError
from sgsim.cli import app

TABLE = pd.DataFrame(
    {
        "dose": [1.234, 2.5, np.nan, -0.125, 950, 1e-7, 3.25, 8],
        "day": pd.to_datetime(["2020-01-01", "2020-01-02"] * 4),
        "site": ["north", "south", "north", None, "south", "north", "south", "north"],
        "treated": [True, False, False, True, True, False, True, True],
        "price": [f"${k},123" for k in range(1, 9)],
        "who": [*"abcdefgh"],
        "y": [3, 1, 4, 1, 5, 9, 2, 6],
    }
)
FEATURES = ("dose", "site=north", "site=south", "site=(missing)", "treated", "price")
EXPECTED = [
    [1.234, 1, 0, 0, 1, 1123],
    [2.5, 0, 1, 0, 0, 2123],
    [-0.125, 0, 0, 1, 1, 4123],
    [950, 0, 1, 0, 1, 5123],
    [1e-7, 1, 0, 0, 0, 6123],
    [3.25, 0, 1, 0, 1, 7123],
    [8, 1, 0, 0, 1, 8123],
]
CSV = TABLE.to_csv(index=False).encode()
RAW = {"standardize": False, "intercept": False}


def written(write):
    write(stream := io.BytesIO())
    return stream.getvalue()


def zipped(*names):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, CSV)
    return stream.getvalue()


FILES = {
    "csv": lambda: CSV,
    "gzip": lambda: gzip.compress(CSV),
    "bzip2": lambda: bz2.compress(CSV),
    "xz": lambda: lzma.compress(CSV),
    "zstd": lambda: pa.compress(CSV, "zstd", asbytes=True),
    "zip": lambda: zipped("t.csv", "__MACOSX/._t.csv"),
    "workbook": lambda: written(lambda stream: TABLE.to_excel(stream, index=False)),
    "parquet": lambda: written(TABLE.to_parquet),
    "parquet from polars": lambda: written(pl.from_pandas(TABLE).write_parquet),
}
FRAMES = {
    "pandas": lambda table: table,
    "pandas, nullable": lambda table: table.convert_dtypes(),
    "pandas on Arrow": lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
    "pandas, objects": lambda table: table.astype(object),
    "polars": pl.from_pandas,
    "arrow": pa.table,
}


def assert_expected(make):
    with pytest.warns(UserWarning, match=r"1 of 8 rows .* 'dose' \(1\)") as caught:
        design = make()
    assert caught[0].filename == __file__
    assert design.features == FEATURES
    assert design.X.tolist() == EXPECTED
    assert design.y.tolist() == [3, 1, 1, 5, 9, 2, 6]
    assert design.notes[0] == "Left out 'day', because it holds dates or times."


@pytest.mark.parametrize("kind", FILES)
def test_every_kind_of_file(kind, tmp_path):
    (tmp_path / "table").write_bytes(FILES[kind]())
    assert_expected(lambda: Design.from_csv(tmp_path / "table", "y", **RAW))


@pytest.mark.parametrize("stream", [io.StringIO(CSV.decode()), io.BytesIO(CSV)])
def test_open_streams(stream):
    assert_expected(lambda: Design.from_csv(stream, "y", **RAW))


@pytest.mark.parametrize("kind", FRAMES)
def test_every_kind_of_frame(kind):
    X, y = FRAMES[kind](TABLE.drop(columns="y")), FRAMES[kind](TABLE)["y"]
    assert_expected(lambda: Design.from_data(X, y, **RAW))


@pytest.mark.parametrize(
    "convert", [pd.DataFrame, pa.table, lambda X: pa.table(X).to_pandas(types_mapper=pd.ArrowDtype)]
)
def test_categories_that_are_numbers_are_levels(convert):
    X = convert(pd.DataFrame({"c": pd.Categorical([8, 4, 6, 4])}))
    design = Design.from_data(X, [1, 2, 3, 4], **RAW)
    assert design.features == ("c=4", "c=6", "c=8")
    assert design.X.tolist() == np.eye(3)[[2, 0, 1, 0]].tolist()


@pytest.mark.parametrize("dtype", [pl.Categorical, pl.Enum(["4", "8"])])
def test_the_categories_of_polars_are_levels(dtype):
    X = pl.DataFrame({"c": pl.Series(["8", "4", None, "4"], dtype=dtype)})
    assert Design.from_data(X, [1, 2, 3, 4]).features == ("c=4", "c=8", "c=(missing)")


@pytest.mark.parametrize("cell", ["oops", np.inf])
def test_an_error_in_a_frame_names_the_row_and_the_column(cell):
    X = pd.DataFrame({"a": [1, 2, 3, 4], "b": [1.5, 2.5, cell, 4]}, index=[*"pqrs"])
    with pytest.raises(ValueError, match=f"row r, column 'b': '{cell}'"):
        Design.from_data(X, [1, 2, 3, 4])


@pytest.mark.parametrize("write", [pd.DataFrame.to_csv, pd.DataFrame.to_excel])
def test_a_spreadsheet_error_is_refused_unless_it_is_declared_missing(write):
    table = pd.DataFrame({"a": [1, "#DIV/0!", 2, "#N/A", 5, 7], "y": range(6)})
    content = written(lambda stream: write(table, stream, index=False))
    with pytest.raises(ValueError, match="3, column 'a': '#DIV/0!' is not a number"):
        read_table(io.BytesIO(content), "y")
    assert read_table(io.BytesIO(content), "y", missing="#DIV/0!").y.tolist() == [0, 2, 4, 5]


def test_lines_are_counted_past_a_cell_of_two_lines():
    with pytest.raises(ValueError, match="line 6, column 'a'"):
        read_table(io.StringIO('c,a,y\nu,1,2\n"v\nw",2,3\nu,3,5\nu,oops,1\n'), "y")


def test_a_number_in_a_workbook_keeps_its_value_beside_text_with_decimal_commas():
    table = pd.DataFrame({"a": [1.234, 2.345], "y": ["1.200,5", "3,5"]})
    content = written(lambda stream: table.to_excel(stream, index=False))
    assert read_table(io.BytesIO(content), "y").X.tolist() == [[1.234], [2.345]]


def test_a_workbook_with_a_cover_sheet_and_a_title():
    book = openpyxl.Workbook()
    book.active.append(["y", "the yield"])
    log = book.create_sheet("Log")
    for line in range(9):
        log.append([line, line])
    book.create_chartsheet("Chart")
    sheet = book.create_sheet("Data")
    for row in [["Trial 7"], [], [None, "a", "y"], [None, 1.234, 2], [None, "950", 5]]:
        sheet.append(row)
    table = read_table(io.BytesIO(written(book.save)), "y")
    assert (table.X.tolist(), table.y.tolist()) == ([[1.234], [950]], [2, 5])
    assert table.notes[0] == "Read the sheet 'Data'."


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"% iris\n@RELATION t\n@attribute a numeric\n@data\n1,2\n", "ARFF format"),
        (b"1 1:0.5 3:1\n-1 2:0.25\n1 1:1\n", "LIBSVM format"),
        (TABLE[["dose", "y"]].to_json().encode(), "JSON format"),
        (TABLE.to_html().encode(), "HTML format"),
        (pickle.dumps([1, 2]), "pickle format"),
        (written(TABLE.to_feather), "Feather format"),
        (written(TABLE[["dose", "y"]].to_stata), "Stata format"),
        (written(lambda stream: np.save(stream, np.eye(2))), "NumPy format"),
        (zipped("a.csv", "b.csv"), "not one table"),
        *[(FILES[kind]()[:-20], "damaged") for kind in FILES if kind != "csv"],
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_formats_and_damaged_files_are_named(content, message):
    with pytest.raises(ValueError, match=message):
        Design.from_csv(io.BytesIO(content), "y")


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.coo_array])
def test_a_sparse_matrix_is_made_dense_if_it_fits(kind):
    X = [[1, 0], [0, 2], [3, 0]]
    assert Design.from_data(kind(X), [1, 2, 3], **RAW).X.tolist() == X
    with pytest.raises(LimitError, match=r"X is sparse.*1e\+10 numbers"):
        Design.from_data(kind((10**5, 10**5)), np.ones(10**5))


def test_too_many_levels_are_refused_before_the_allocation():
    codes = np.arange(12_000)
    X = pd.DataFrame({"a": codes, "zip": codes, "shop": codes % 90})
    tracemalloc.start()
    try:
        with pytest.raises(LimitError, match="12,090 levels of 'zip', 'shop'"):
            Design.from_data(X, codes, categorical=["shop", "zip"])
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("command", ["compare", "tune"])
def test_the_commands_take_a_workbook_and_the_options(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame({"a": [-999, -999, *range(22)], "zip": [10, 20] * 12, "y": range(24)})
    table.to_excel("t.xlsx", index=False)
    read, designs = Design.from_csv, []

    def read_and_stop(*arguments, **options):
        designs.append(read(*arguments, **options))
        raise ValueError("read")

    monkeypatch.setattr(Design, "from_csv", read_and_stop)
    arguments = [command, "t.xlsx", "--target", "y", "--categorical", "zip"]
    assert "--missing=-999" in CliRunner().invoke(app, arguments).stderr
    assert "2 of 24 rows" in CliRunner().invoke(app, [*arguments, "--missing", "-999"]).stderr
    assert designs[0].features == ("a", "zip=10", "zip=20")
