import csv
import gzip
import json

import numpy as np
import pandas as pd
import pytest

from skysieve.base.errors import SkysieveError
from skysieve.base.tables import TableWriter, positions, read_table, times_mjd, write_table

CLEAN = "name,ra_deg,dec_deg\nA,187.5,-0.5\nB,10.25,41.25\n"


def saved(folder, content, name="table.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "  "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        gzip.compress(CLEAN.encode(), mtime=0),
        f"My targets\n\n{CLEAN},,\n\n",
        f"# from the night log\n{CLEAN}",
        f"```csv\n{CLEAN}```\n",
        CLEAN.replace("\n", "\n,deg,deg\n", 1),
        CLEAN.replace("\n", "\n,-,-\n", 1),
        CLEAN.replace("\nB", "\n\ufeffname,ra_deg,dec_deg\nB"),
        "| name | ra | dec |\n|:--|--:|--:|\n| A | 187.5 | -0.5 |\n| B | 10.25 | 41.25 |\n",
        "+-------+-------+\n| ra | dec |\n+-------+-------+\n| 187.5 | -0.5 |\n| 10.25 | 41.25 |\n+-------+-------+\n",
        '[{"ra": 187.5, "dec": -0.5},\n {"ra": 10.25, "dec": 41.25}]',
        "Name,RA (J2000),Dec (J2000)\nA,12:30:00,-00:30:00\nB,00 41 00.0,+41 15\n",
        "name,ra_hours,DEC\nA,12.5,-0.5\nB,0.6833333333333,41.25\n",
        '{"name": "A", "ra": 187.5, "dec": -0.5}\n{"name": "B", "ra": 10.25, "dec": 41.25}\n',
    ],
)
def test_a_table_as_people_save_it_gives_the_clean_files_positions(tmp_path, content):
    path = saved(tmp_path, content)
    np.testing.assert_allclose(positions(read_table(path), path), [[187.5, 10.25], [-0.5, 41.25]])


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("", "empty"),
        ("187.5,-0.5\n", "column names"),
        ("187.5, -0.5, A, 2\n10.25, 41.25, B, 2\n", "column names"),
        ("name ra dec\nA 12 30 00 -00 30 00\n", "angles with colons"),
        ("name,x,y\nA,1,2\n", "ra_deg or ra. It has 'name'"),
        ("ra,dec\n100,5\n100,95\n", "row 2, column 'dec'"),
        ("ra,dec\nnorth,5\n", "row 1, column 'ra'"),
        ("ra,dec,ra\n1,2,3\n", "twice"),
        pytest.param("ra,dec\n1,2\n" + "3," * 8000 + "\n4,5\n", "8,001 cells", id="one wide row"),
        pytest.param(",".join(f"c{n}" for n in range(9000)) + "\n" * 300_000, "far short", id="blank lines"),
        (b"\x89PNG\r\n\x1a\n\0\0\0", "UTF-8|not text"),
    ],
)
def test_a_bad_table_is_refused_by_file_and_cause(tmp_path, content, named):
    path = saved(tmp_path, content)
    with pytest.raises(SkysieveError, match=f"table.csv.*({named})"):
        positions(read_table(path), path)


@pytest.mark.parametrize("time", ["60340.25", "2460340.75", "2024-01-31 06:00:00", "31/01/2024 06:00", "2024-01-31.25"])
def test_times_in_any_spelling(tmp_path, time):
    path = saved(tmp_path, f"name,when\nA,{time}\n")
    assert times_mjd(read_table(path), "when", path) == pytest.approx([60340.25], abs=1e-9)


def test_a_date_that_could_be_either_of_two_is_refused(tmp_path):
    path = saved(tmp_path, "name,when\nA,01/02/2024\n")
    with pytest.raises(SkysieveError, match="day or month first"):
        times_mjd(read_table(path), "when", path)


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
def test_what_is_written_reads_back(tmp_path, suffix):
    table = pd.DataFrame(
        {"id": pd.array([2531470321015015007, None], "Int64"), "text": ['=1+1, "x"\ny', None], "value": [np.nan, -0.1]}
    )
    write_table(table, tmp_path / f"out{suffix}")
    pd.testing.assert_frame_equal(read_table(tmp_path / f"out{suffix}"), table, check_dtype=False)


def test_text_cannot_run_in_a_spreadsheet_and_json_has_no_nan(tmp_path):
    table = {"text": np.array(["=cmd()", "-12:30:00"], object), "value": np.array([np.nan, np.inf])}
    write_table(table, tmp_path / "out.csv")
    write_table(table, tmp_path / "out.jsonl")
    assert list(pd.read_csv(tmp_path / "out.csv")["text"]) == ["'=cmd()", "-12:30:00"]
    assert [json.loads(line)["value"] for line in (tmp_path / "out.jsonl").read_text().splitlines()] == [None, None]


def test_text_cannot_run_where_semicolons_separate_cells(tmp_path):
    texts = ["a;=1+1", 'a;"@x', "a\n+b", "\t=1", "'=1", "a;'=1", "a; b"]
    write_table({"id": np.arange(7), "=text": np.array(texts, object)}, path := tmp_path / "out.csv")
    cells = [
        cell for line in path.read_text().splitlines() for row in csv.reader([line], delimiter=";") for cell in row
    ]
    assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]
    assert list(read_table(path)["=text"]) == texts


def test_grouped_thousands_and_accents_in_either_form(tmp_path):
    commas = read_table(saved(tmp_path, 'name,size\nZoe\u0308,"1,200.5"\nZo\xeb,"3,600"\n'))
    spaces = read_table(saved(tmp_path, "name;size\nZo\xeb;1\u202f200,5\nZo\xeb;3\xa0600\n"))
    assert commas.to_dict("list") == spaces.to_dict("list") == {"name": ["Zo\xeb"] * 2, "size": [1200.5, 3600]}


def test_columns_take_a_type_only_if_nothing_is_lost(tmp_path):
    rows = "a,b,c,d,e,f\n+1,007,9223372036854775808,TRUE,+1e999,n/a\n,1,1,,.5,--\n"
    table = read_table(saved(tmp_path, rows))
    assert list(table.dtypes.astype(str)) == ["Int64", "str", "str", "boolean", "float64", "str"]
    assert list(table.iloc[0]) == [1, "007", "9223372036854775808", True, np.inf, "n/a"]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = saved(tmp_path, "old")

    def fail_halfway():
        with TableWriter(path) as writer:
            writer.write({"value": np.arange(3)})
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail_halfway()
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("last", "dtype", "value"),
    [("7", "int64", 7), ("", "Int64", None), ("7.5", "float64", 7.5), ("007", "str", "007"), ("M 31", "str", "M 31")],
)
def test_the_last_cell_of_a_long_column_counts_for_its_type_and_not_for_its_neighbours(tmp_path, last, dtype, value):
    table = read_table(saved(tmp_path, "a,b,c\n" + "1,2,true\n" * 3000 + f"1,{last},false\n"))
    assert list(map(str, table.dtypes)) == ["int64", dtype, "bool"]
    assert pd.isna(table["b"].iloc[-1]) if value is None else table["b"].iloc[-1] == value


@pytest.mark.parametrize("separator", ",\t ")
@pytest.mark.parametrize(
    "rows",
    [
        'b,76,1,"\nc,77,1,"',
        '",76,1,y\nx,1,1,y\n",77,1,y',
        'b,",",y',
        'b,76,1,"faint\nc,77,1,y\ne,77,1,5"',
    ],
)
def test_stray_quotes_swallow_no_rows(tmp_path, rows, separator):
    content = f"name,ra,dec,note\na,75.4,1,SN\n{rows}\nd,78,1,x\n".replace(",", separator)
    with pytest.raises(SkysieveError, match=r"line 3.*ditto marks"):
        read_table(saved(tmp_path, content))


@pytest.mark.parametrize("note", ["one\ntwo, three, four, five", "\nbelow\n", ","])
def test_a_quoted_note_may_hold_lines_and_separators(tmp_path, note):
    table = read_table(saved(tmp_path, f'name,ra,dec,note\na,75.4,1,"{note}"\nb,76,1,x\n'))
    assert list(table["note"].fillna("")) == [note.strip(), "x"]


@pytest.mark.parametrize(
    "content",
    [
        "name ra dec mag\nNGC 300 13.7228 -37.6844\nM31 10.68 41.27 3.4",
        "name ra dec mag\nTerzan 5 267.0202 -24.7792",
        "name ra dec\nNGC 300 13.7228 -37.6844\nM 31 10.68 41.27",
        "name ra dec\nEta Car A 161.26 -59.68\nEta Car B 161.27 -59.69",
        "name ra dec\nM31 10.68 41.27\nM33 23.46 30.66\nNGC 300 13.7228 -37.6844",
    ],
)
def test_a_space_in_a_name_between_blanks_is_named_as_the_cause(tmp_path, content):
    with pytest.raises(SkysieveError, match=r"line \d.*hold a space in double quotes"):
        read_table(saved(tmp_path, content))


def test_quoted_names_and_round_positions_are_read_between_blanks(tmp_path):
    table = read_table(saved(tmp_path, 'name ra dec\n"NGC 300" 13.7228 -37.6844\nfield 150 2.5\n'))
    assert table.to_numpy().tolist() == [["NGC 300", 13.7228, -37.6844], ["field", 150, 2.5]]
