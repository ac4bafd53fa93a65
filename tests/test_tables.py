import numpy as np
import pytest
from reading import read_table

HEADER = ["dose", "Größe", "y"]
ROWS = [
    ["1.5", "1200.25", "3.25"],
    ["-2.25", "1350.5", "4.5"],
    ["0.125", "980.75", "-1.75"],
    ["3.5", "2100.5", "6.125"],
]
VALUES = np.array(ROWS, dtype=float)


def text(separator=",", header=HEADER, rows=ROWS):
    return "".join(separator.join(row) + "\n" for row in [header, *rows] if row)


def with_column(name, cells):
    rows = [[str(i * i % 7 + 0.5), cell, str(i % 5 + 0.25)] for i, cell in enumerate(cells)]
    return text(";", ["x", name, "y"], rows)


def named(names):
    return [[name, *row] for name, row in zip(names, ROWS, strict=True)]


@pytest.fixture
def read(tmp_path):
    def read(content, target="y", **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, target, **options)

    return read


def assert_clean(table):
    np.testing.assert_array_equal(np.column_stack([table.X, table.y]), VALUES)
    assert table.missing is None


FORMS = {
    "comma": text(),
    "semicolon": text(";"),
    "tab": text("\t"),
    "space": text(" "),
    "bar": text("|"),
    "padded bar": text(" | "),
    "padded": text(" , "),
    "aligned": "".join("".join(c.rjust(10) for c in row) + "\n" for row in [HEADER, *ROWS]),
    "spaces and a tab": "".join(f"{a}   {b}\t{c}\n" for a, b, c in [HEADER, *ROWS]),
    "quoted": "".join(",".join(f'"{c}"' for c in row) + "\n" for row in [HEADER, *ROWS]),
    "decimal comma": text(";").replace(".", ","),
    "decimal comma, tab": text("\t").replace(".", ","),
    "decimal comma, space": text(" ").replace(".", ","),
    "minus sign": text().replace("-", "−"),
    "wide digits": text().replace("1", "１"),
    "byte-order mark": text().encode("utf-8-sig"),
    "padded with NUL": text().replace("dose", "dose\0\0"),
    "utf-16": text("\t").encode("utf-16"),
    "windows": text(";").replace("\n", "\r\n").encode("cp1252"),
    "carriage returns": text().replace("\n", "\r"),
    "blank rows": "\n" + text().replace("\n", "\n,,\n  \n"),
    "trailing separators": text().replace("\n", ",\n"),
    "trailing on data": text(rows=[[*row, ""] for row in ROWS]),
    "trailing on header": text(header=[*HEADER, ""]),
    "title": "Trial 7, second run\n\n" + text(";"),
    "padded title": "Trial,,\nYear,2020,\n" + text(),
    "comments": "# made: 2020\n# by: us\n" + text(" "),
    "commented header": "# " + text(" "),
    "commented header, comma": "# " + text(),
    "group names": "inputs,,output\n" + text(),
    "row names": text(rows=named("abcd")),
    "row numbers": text(" ", rows=named("1234")),
    "quoted row numbers": text(rows=named(['"7"', '"2"', '"9"', '"4"'])),
    "unnamed index": text(header=["", *HEADER], rows=named("0101")),
    "saved index": text(header=["Unnamed: 0", *HEADER], rows=named("0123")),
    "labels": text(header=["who", *HEADER], rows=named(['"Lee, A"', "Bo", "NA", "S01"])),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("target", ["y", -1])
def test_every_form_reads_as_the_clean_table(read, form, target):
    table = read(FORMS[form], target)
    assert_clean(table)
    assert (table.features, table.target) == (("dose", "Größe"), "y")


@pytest.mark.parametrize("form", ["comma", "tab", "decimal comma", "decimal comma, space"])
@pytest.mark.parametrize("title", ["", "Trial\n", "# trial 7 of 9\n"])
def test_no_header(read, form, title):
    table = read(title + FORMS[form].split("\n", 1)[1], 2)
    assert_clean(table)
    assert (table.features, table.target) == (("column_0", "column_1"), "column_2")


@pytest.mark.parametrize(
    ("header", "target"),
    [("0,1,2", "2"), ("900,902,904", -1), ("1.7,4,y", "y"), ("0,1,y", -1)],
)
def test_numbers_as_names(read, header, target):
    table = read(text(header=header.split(",")), target)
    assert_clean(table)
    assert [*table.features, table.target] == header.split(",")


def test_without_a_header_the_first_row_may_hold_any_level(read):
    table = read("5more,1.5\n" + "2,2.5\n3,4\n2,1\n5more,3\n" * 2, 1)
    assert table.y.tolist() == [1.5, *[2.5, 4, 1, 3] * 2]


def test_a_long_title_with_a_line_as_wide_as_the_data(read):
    title = "the term is 0.5\n" * 12 + "Runs 20\n\n"
    table = read(title + "Data: y x\n" + "".join(f"{k * k} {k}\n" for k in range(20)))
    assert table.y.tolist() == [k * k for k in range(20)]


def test_small_integers_are_data(read):
    assert read("0,1,2\n3,4,5\n6,7,9\n", 0).y.tolist() == [0, 3, 6]


def test_notes_say_what_was_left_out(read):
    assert read(text()).notes == ()
    assert read("Trial\n" + FORMS["labels"], drop="dose").notes == (
        "Skipped 1 line above the table, starting with 'Trial'.",
        "Left out 'who', because its text mostly differs from row to row, as labels do.",
        "Left out 'dose', because it is in drop.",
    )


@pytest.mark.parametrize("target", [" Y ", 2, "2", "-1", np.int64(2)])
@pytest.mark.parametrize("drop", ["DOSE", 0, ["-3"], ("dose", 0)])
def test_names_and_positions(read, target, drop):
    table = read(text(), target, drop=drop)
    assert (table.features, table.target) == (("Größe",), "y")


def test_an_exact_name_wins(read):
    assert read(text(header=["a", "A", "b"]), "A").y.tolist() == VALUES[:, 1].tolist()
    assert read("a,b,c,0\n1,2,x,3\n4,5,z,6\n", "a", drop="0").features == ("b",)


def test_repeated_names_become_distinct(read):
    assert read(text(header=["x", "x", "y"])).features == ("x (1)", "x (2)")
    assert len(set(read("x,x,x (1),y\n1,2,3,4\n5,6,7,9\n").features)) == 3


def test_one_hot(read):
    table = read(with_column("site", ["None", "<1H OCEAN", "None", "NA", "<1H OCEAN", "None"]))
    assert table.features == ("x", "site=<1H OCEAN", "site=None", "site=(missing)")
    assert table.X[:, 1:].tolist() == np.eye(3)[[1, 0, 1, 2, 0, 1]].tolist()
    assert table.missing is None


def test_levels_that_differ_in_case_stay_apart(read):
    table = read(with_column("gene", ["AA", "Aa", "AA"]))
    assert table.features == ("x", "gene=AA", "gene=Aa")
    assert "'AA', 'Aa' count as different levels" in table.doubts[0]


@pytest.mark.parametrize(
    "cells",
    [
        [f"2020-01-0{i}" for i in range(1, 7)],
        [f"0{i}.02.2020" for i in range(1, 7)],
        [f"patient {i}" for i in range(6)],
        ["civic", "golf", "626", "polo", "uno", "clio"],
        [f"town{i % 150}" for i in range(450)],
        ["same"] * 6,
        ["2. Middle Atlantic"] * 6,
        [f"2002 {month}" for month in ["Jan", "Feb", "Mar", "Apr", "May"]],
        ["2020-01-01", "2020-01-02"] * 3,
        [""] * 6,
    ],
)
def test_columns_that_are_no_features(read, cells):
    table = read(with_column("c", cells))
    assert table.X.shape == (len(cells), 1)
    assert table.notes[0].startswith("Left out 'c'")


@pytest.mark.parametrize("mark", ["", "NA", "NaN", "?", "n/a", "#N/A", "null", ".", "-"])
def test_missing_values(read, mark):
    content = text().replace("1200.25", mark)
    table = read(content)
    assert table.y.tolist() == VALUES[1:, 2].tolist()
    assert table.missing == "Left out 1 of 4 rows for missing values in 'Größe' (1)."
    assert read(content, drop="Größe").missing is None


@pytest.mark.parametrize(
    "cell", ["oops", "#DIV/0!", "inf", "-Infinity", "1e999", "1_0", "2,5", "<0.1"]
)
@pytest.mark.parametrize("row", [0, 5])
def test_a_faulty_cell_is_named(read, cell, row):
    cells = ["0.5", "1.5"] * 4
    cells[row] = cell
    content = "Title\n\n" + with_column("c", cells)
    for target in ["y", -1]:
        with pytest.raises(ValueError, match=f"line {row + 4}, column 'c': '{cell}'"):
            read(content, target)
    assert read(content, drop="c").X.shape == (8, 1)


@pytest.mark.parametrize(
    ("form", "scale", "shift"),
    [
        *[(form, 1, 0) for form in ["{} kg", "{}kg", "{} sq ft", "${}", "{} €", "USD {}"]],
        *[(form, -1, 0) for form in ["({})", "{}-", "-${}", "$({})", "(${})"]],
        *[(form, 1000, 200.5) for form in ["{},200.5", "{}.200,5", "{}'200.5", "{} 200,5"]],
        ("{}%", 0.01, 0),
        ("${},123", 1000, 123),
        ("-{},888.598", -1000, -888.598),
    ],
)
@pytest.mark.parametrize("levels", [2, 8])
def test_numbers_as_spreadsheets_save_them(read, form, scale, shift, levels):
    digits = 1 + np.arange(8) % levels
    table = read(with_column("c", [form.format(digit) for digit in digits]))
    assert table.features == ("x", "c")
    np.testing.assert_allclose(table.X[:, 1], digits * scale + shift, rtol=1e-15)


def test_other_columns_settle_the_decimal_mark(read):
    assert read("x;y\n1,234;0,5\n2,345;1,5\n").X.tolist() == [[1.234], [2.345]]
    with pytest.raises(ValueError, match="thousands separator"):
        read("x;y\n1.234;0,5\n2.345;1,5\n")


@pytest.mark.parametrize(
    ("content", "target", "message"),
    [
        (text() + "1,2\n", "y", "line 6 has 2 fields, but the table has 3"),
        (text() + "1,2,3,4\n", "y", "line 6 has 4 fields"),
        (text(rows=[["1", "2"], *ROWS]), "y", "line 2 has 2 fields"),
        (text(header=["1", "2"]), 0, "line 1 has 2 fields"),
        (text(header=["1.5", "oops", "2"]), 0, "line 1 has .*oops.* rows below have numbers"),
        (text(header=["x", "y"]), "y", "2 names for 3 columns"),
        ("x,y\n5,2,3\n9,5,6\n", "y", "2 names for 3 columns"),
        (text(" ", header=["the dose", "size", "y"]), "y", "line 1 has 4 fields"),
        (text(rows=[["mg", "cm", "s"], *ROWS]), -1, "line 2, column 'y': 's'"),
        (text() + text(), "y", "line 6, column 'y': 'y'"),
        (text() + '1,2,"3\n4,5,6\n', "y", "line 6 cannot be split"),
        (text() + "2.875,5632,12.125\n", "y", "line 6 looks like a total"),
        (FORMS["labels"] + "Total,3,5632,12\n", "y", "line 6 looks like a total"),
        (text(), "dos", r"Did you mean 'dose'\? The columns.* 'dose', 'Größe', 'y'"),
        (text(), 3, "3 is not a column.*counted from 0"),
        (text(), 1.5, "name or position"),
        (text(header=["ab", "AB", "y"]), "Ab", "'Ab' is not a column.* 'ab', 'AB'"),
        (FORMS["row numbers"], 0, "labels the rows"),
        (with_column("c", ["a", "b"] * 3), "c", "cannot be the target"),
        ("who,y\nAl,1\nBo,2\n", "y", "no feature is left"),
        ("a,b,y\n1,,2\n,3,4\n", "y", "every row has a missing value"),
        ("y\n1\n2\n", "y", "no separator"),
        ("x,y\n", "y", "no rows"),
        ("", "y", "no rows"),
        (bytes(range(256)) * 9, "y", "Save"),
    ],
)
def test_mistakes_name_their_cause(read, content, target, message):
    with pytest.raises(ValueError, match=message):
        read(content, target)


def test_the_target_cannot_be_dropped(read):
    with pytest.raises(ValueError, match="'y' is the target"):
        read(text(), drop=-1)


@pytest.mark.parametrize("mark", ".,")
def test_numbers_round_correctly(read, mark):
    rng = np.random.default_rng(0)
    values = rng.standard_normal((200, 3)) * 10.0 ** rng.integers(-25, 25, (200, 3))
    rows = [[repr(value).replace(".", mark) for value in row] for row in values.tolist()]
    table = read(text(";", rows=rows))
    np.testing.assert_array_equal(np.column_stack([table.X, table.y]), values)


def test_a_wide_table_gives_a_short_message(read):
    content = text(",", [f"gene{j}" for j in range(2000)], [["0.5"] * 2000] * 3)
    assert read(content, "gene7").X.shape == (3, 1999)
    with pytest.raises(ValueError, match="Did you mean 'gene1234'") as error:
        read(content, "gene_1234")
    assert len(str(error.value)) < 500


@pytest.mark.parametrize("name", ["price €", "Δt", "CO₂", "sale\nprice"])
def test_names_in_a_short_file_are_kept(name, tmp_path):
    (tmp_path / "t.csv").write_text(f'a,b,"{name}"\n1,2,3\n4,5,7\n2,2,1\n', encoding="utf-8")
    assert read_table(tmp_path / "t.csv", -1).target == name.replace("\n", " ")


@pytest.mark.parametrize(
    ("above", "below", "line"), [("", "Mean,3,3\nSD,1,2\n", 5), ("Total,9,9\n", "", 2)]
)
def test_summary_rows_at_either_end_are_refused(above, below, line, tmp_path):
    (tmp_path / "t.csv").write_text(f"name,a,y\n{above}Ab,1,2\nCd,3,5\nEf,5,2\n{below}")
    with pytest.raises(ValueError, match=f"line {line} looks like a total"):
        read_table(tmp_path / "t.csv", "y")


def test_pandas_default_header_above_integers_is_no_row(tmp_path):
    (tmp_path / "t.csv").write_text("0,1,2,3\n51,62,73,84\n55,60,71,89\n58,61,77,80\n")
    assert read_table(tmp_path / "t.csv", "3").y.tolist() == [84, 89, 80]
