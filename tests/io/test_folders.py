"""The files of a folder are one table, in memory and in batches."""

import gzip

import pandas as pd
import pytest

from hetmix import HetmixError, read_table
from hetmix._utils import checks as _checks
from hetmix._utils.outputs import Outputs
from tests.io.batches import assert_agree, frames, saved, scan
from tests.io.files import CLEAN, HEADER, LINES, assert_same, notes, values


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HETMIX_BATCH_ROWS", "3")
    (tmp_path / "visits").mkdir()
    return tmp_path / "visits"


def read(folder, **options):
    assert_agree(folder, **options)
    return read_table(folder, **options)


def test_text_files_in_their_natural_order(folder):
    saved(folder, ["Ward 1", "", HEADER, *LINES[:2], "Total,,1314.75,15,"], "part-2.csv")
    saved(folder, gzip.compress(f"{HEADER}\n{LINES[2]}".encode()), "part-9.csv.gz")
    saved(folder, [HEADER], "part-10.csv")
    saved(folder, CLEAN[3:].iloc[:, ::-1].to_csv(index=False).encode("utf-16"), "z/part-1.csv")
    for name in ("_SUCCESS", ".hidden", "part-2.csv.crc", "_log/0.csv", "README.md"):
        saved(folder, "not a table", name)
    saved(folder, "", "part-11.csv")
    assert_same(table := read(folder))
    assert '2 files, as empty or no table: "README.md", "part-11.csv"' in notes(table)
    assert "visits/part-2.csv: Line 6 is left out, as totals" in notes(table)


def test_text_files_without_a_header(folder):
    saved(folder, LINES[:5], "a.csv")
    saved(folder, LINES[5:], "b.csv")
    assert_same(read(folder).set_axis(CLEAN.columns, axis=1))


def test_one_file_settles_the_dates_of_another(folder):
    saved(folder, "n,seen\n1,01/02/2024\n2,03/02/2024", "a.csv")
    saved(folder, "n,seen\n3,02/13/2024", "b.csv")
    assert values(read(folder)["seen"].dt.day) == [2, 2, 13]


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_the_keys_of_folders_become_columns(folder, ending):
    for index, name in enumerate(["9/ward=a%2Fb", "10/ward=__HIVE_DEFAULT_PARTITION__"]):
        file = saved(folder, "", f"year={name}/part.{ending}")
        getattr(CLEAN[3 * index : 3 * index + 3], f"to_{ending}")(file, index=False)
    expected = CLEAN.assign(year=[9] * 3 + [10] * 3, ward=["a/b"] * 3 + [None] * 3)
    assert_same(read(folder), expected)
    saved(folder, file.read_bytes(), f"stray.{ending}")
    with pytest.raises(HetmixError, match='lies in a folder that gives "ward" a value'):
        read_table(folder)


def test_parquet_files_of_differing_types(folder):
    pd.DataFrame().to_parquet(folder / "0")
    pd.DataFrame({"x": [1, 2], "y": None, "z": pd.Categorical(["a", "b"])}).to_parquet(folder / "1")
    pd.DataFrame({"z": ["c"], "y": ["word"], "x": [0.5]}).to_parquet(folder / "2")
    expected = pd.DataFrame({"x": [1, 2, 0.5], "y": [None, None, "word"], "z": list("abc")})
    assert_same(read(folder), expected)
    pd.DataFrame({"x": ["one"], "y": ["word"], "z": ["c"]}).to_parquet(folder / "3")
    assert '"x" is int64 in visits/1, but double in visits/2, but' in assert_agree(folder)


def test_the_type_of_a_column_of_missing_values_does_not_count(folder):
    pd.DataFrame({"x": [1], "y": float("nan")}).to_parquet(folder / "1")
    pd.DataFrame({"x": [2], "y": "word"}).to_parquet(folder / "2")
    assert values(read(folder)["y"]) == [None, "word"]


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_an_index_that_starts_anew_in_each_file_is_no_column(folder, ending):
    for start in (0, 3):
        part = CLEAN[start : start + 3].reset_index(drop=True)
        if ending == "csv":
            part.to_csv(folder / f"{start}.part")
        else:
            part.rename_axis("__null_dask_index__").to_parquet(folder / f"{start}.part", index=True)
    assert_same(table := read(folder))
    if ending == "csv":
        assert "as a saved index" in notes(table)
        assert values(read(folder, verbatim=True)["column_1"]) == [0, 1, 2] * 2


def test_a_short_file_keeps_a_last_label_that_could_name_a_statistic(folder):
    saved(folder, "rating,cost,age\nGood,,40\nAverage,12,50", "a.csv")
    assert values(read(folder)["rating"]) == ["Good", "Average"]


def test_no_rows_are_read_twice(folder):
    for name in ("a.csv", "a.csv.bak", "a.csv~"):
        saved(folder, [HEADER, *LINES], name)
    assert_same(read(folder))
    saved(folder, "{}", "_delta_log/0.json")
    assert "is a Delta Lake table" in assert_agree(folder)


@pytest.mark.parametrize(
    ("second", "order"), [(["low", "mid", "high"], ["low", "mid", "high"]), (["mid"], None)]
)
def test_ordered_categories_that_differ(folder, second, order):
    for name, levels in (("a", ["low", "high"]), ("b", second)):
        pd.DataFrame({"x": pd.Categorical(levels, levels, True)}).to_parquet(folder / name)
    table = read(folder)
    assert values(table["x"]) == ["low", "high", *second]
    assert (list(table["x"].cat.categories) if table["x"].cat.ordered else None) == order
    assert ("do not agree on one order" in notes(table)) == (order is None)


def test_small_files_share_a_batch_and_keep_their_names(folder, monkeypatch):
    monkeypatch.setenv("HETMIX_BATCH_ROWS", "100")
    for index, line in enumerate(LINES):
        saved(folder, [HEADER, line], f"{index}.csv")
    (frame,) = frames(scan(folder))
    assert str(frame["cost"].error(4, "")).startswith("visits/4.csv, line 2,")
    saved(folder, [HEADER, LINES[0], LINES[1].replace("80.25", "8O")], "6.csv")
    assert assert_agree(folder).startswith('visits/6.csv, line 3, column "cost"')


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("patient,town\nP07,Oslo", 'differs from visits/a: it lacks "city", .* and adds "town"'),
        (CLEAN.to_parquet(), "visits/b is Parquet, but visits/a is text"),
        ('{"patient": "P07"}', "visits/b is neither delimited text nor plain Parquet"),
    ],
    ids=["columns", "formats", "records"],
)
def test_a_file_that_does_not_belong(folder, other, message):
    saved(folder, [HEADER, *LINES], "a")
    saved(folder, other, "b")
    for reader in (read_table, scan):
        with pytest.raises(HetmixError, match=message):
            reader(folder)


def test_a_folder_that_links_to_itself_is_read_once(folder):
    saved(folder, [HEADER, *LINES], "a.csv")
    (folder / "again").symlink_to(folder)
    assert_same(read(folder))


def test_a_folder_that_is_too_large_for_memory(folder, monkeypatch):
    saved(folder, [HEADER, *LINES], "a.csv")
    monkeypatch.setattr(_checks, "memory_limit", lambda: 100)
    with pytest.raises(HetmixError, match=r"would take .* cluster and apply read"):
        read_table(folder)


def test_no_output_joins_the_input(folder):
    Outputs([folder / "_results" / "rows.csv", folder.parent / "rows.csv"], [folder]).check()
    with pytest.raises(HetmixError, match="lies in the input folder"):
        Outputs([folder / "results" / "rows.csv"], [folder]).check()


def test_the_content_says_whether_a_file_is_compressed(folder):
    (folder / "a.csv.gz").write_text("x,y\n1,2\n")
    (folder / "b.csv").write_bytes(gzip.compress(b"x,y\n3,4\n"))
    assert read_table(folder)["x"].tolist() == [1, 3]
