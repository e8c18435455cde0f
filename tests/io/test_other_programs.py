"""What other programs and libraries write is read as they meant it, or refused."""

import bz2
import gzip
import io
import lzma
import shutil
import struct
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
import rdata
from numpy.testing import assert_allclose

from hetmix import HetmixError, Schema, read_table
from hetmix._io.formats.readstat import _timed
from hetmix.linear import OccurrenceRegressor

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
R_FILES = Path(__file__).parent / "fixtures" / "r"


def from_text(text, **options):
    return read_table(io.StringIO(text), **options)


def test_na_among_country_codes_is_a_label():
    text = "country,x\n" + "".join(
        f"{c},{x}\n" for c, x in zip(["DE", "NA", "FR"] * 4, ["NA", *range(11)], strict=True)
    )
    assert from_text(text)["country"].value_counts()["NA"] == 4
    with pytest.raises(HetmixError, match="--missing NA"):
        from_text(text, schema={"target": "country"})
    assert from_text(text, schema={"missing": ["NA"]})["country"].isna().sum() == 4


def test_none_beside_doses_is_no_missing_value():
    assert set(from_text("dose\n" + "None\n5 mg\n10 mg\n" * 3)["dose"]) == {"None", "5 mg", "10 mg"}
    many = "dose\nNone\n" + "".join(f"{n} mg\n" for n in range(1, 30))
    with pytest.raises(HetmixError, match="may mean 0 mg"):
        from_text(many)
    assert from_text(many, schema={"missing": ["None"]})["dose"].isna().sum() == 1
    assert from_text("x\nNone\n0.5\n-1\n")["x"].isna().sum() == 1


def test_a_model_with_a_time_zone_reads_its_own_rows_from_csv():
    when = pd.date_range("2021-10-20", periods=500, freq="h", tz="America/New_York")
    X = pd.DataFrame({"when": when})
    model = OccurrenceRegressor().fit(X, np.sin(when.hour / 4) * 50)
    assert_allclose(model.predict(from_text(X.to_csv(index=False))), model.predict(X))


def test_a_sas_catalogue_gives_its_labels(data_folder, tmp_path):
    shutil.copytree(data_folder.parent / "files" / "sas_catalogue", tmp_path / "sas")
    for encoding in (None, "latin-1"):
        table = read_table(tmp_path / "sas" / "workshops.sas7bdat", encoding=encoding)
        assert table["workshop"].tolist()[:3] == ["R", "SAS", "R"]


def spss(path, values, **options):
    pyreadstat.write_sav(pd.DataFrame({"x": np.array(values, float)}), str(path), **options)
    return read_table(path)


def test_an_open_range_of_missing_codes(tmp_path):
    ranges = {"x": [{"lo": -np.inf, "hi": -1}]}
    assert spss(tmp_path / "t.sav", [-3, 5, -1, 2], missing_ranges=ranges)["x"].isna().sum() == 2


def test_new_labelled_rows_are_read_as_the_fitted_ones(tmp_path):
    labels = {"variable_value_labels": {"x": {1: "low", 2: "mid", 3: "high"}}}
    model = OccurrenceRegressor().fit(
        spss(tmp_path / "a.sav", [1, 2, 3] * 20, **labels), [10, 20, 40] * 20
    )
    assert_allclose(
        model.predict(spss(tmp_path / "b.sav", [1, 3, 4], **labels))[:2], [10, 40], atol=1
    )
    ends = {"variable_value_labels": {"x": {0: "none", 10: "worst"}}}
    scale = list(range(11)) * 9
    model = OccurrenceRegressor().fit(
        spss(tmp_path / "c.sav", scale, **ends), np.array(scale) * 1.5
    )
    assert_allclose(model.predict(spss(tmp_path / "d.sav", [0, 10], **ends)), [0, 15], atol=0.5)


def test_a_measurement_that_spss_calls_nominal_is_a_number(tmp_path):
    table = spss(tmp_path / "t.sav", list(range(3, 41, 2)) * 5, variable_measure={"x": "nominal"})
    assert Schema.infer(table).ratio == ["x"]


@pytest.mark.parametrize("write", [pd.DataFrame.to_parquet, pd.DataFrame.to_stata])
def test_a_code_matches_a_32_bit_float(tmp_path, write):
    write(pd.DataFrame({"kg": np.array([70.2, 99.9, 81.5], "float32")}), tmp_path / "t")
    assert read_table(tmp_path / "t", schema={"missing": [99.9]})["kg"].isna().sum() == 1


def test_display_formats():
    assert _timed(pa.array([1.0, 2.0]), "SAS", "DTYPE.", "x").to_pylist() == [1, 2]
    moments = _timed(pa.array([1.9e12, 1.91e12]), "Stata", "%tcHH:MM", "x").to_pylist()
    assert [moment.year for moment in moments] == [2020, 2020]


@pytest.mark.parametrize(
    ("name", "text"), [("latin-1", "Größe"), ("euc_kr", "서울"), ("sjis", "東京")]
)
def test_pythons_names_for_encodings(tmp_path, name, text):
    stand_in = "#" * len(text.encode(name))
    table = pd.DataFrame({"x": [stand_in, "b"]})
    pyreadstat.write_sav(table, str(tmp_path / "t.sav"))
    table.to_stata(tmp_path / "t.dta", version=117, write_index=False)
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes().replace(stand_in.encode(), text.encode(name)))
        assert read_table(path, encoding=name)["x"][0] == text
        with pytest.raises(HetmixError, match="--encoding"):
            read_table(path)


def test_rs_own_ways():
    assert read_table(R_FILES / "years.rds")["year"].tolist() == [2020, 2019, 2018, 2017, 2016]
    assert read_table(R_FILES / "deferred_int.rds")["site"].isna().sum() == 1
    assert read_table(R_FILES / "haven_nolabels.rds")["age"].isna().sum() == 1
    periods = read_table(R_FILES / "period.rds").select_dtypes("timedelta")
    assert (periods.max() > pd.Timedelta(minutes=1)).all() and periods.shape[1]
    with pytest.raises(HetmixError, match="right-censored"):
        read_table(R_FILES / "surv.rds")


def test_dates_as_text_in_r_and_its_ascii_format(tmp_path):
    days = pd.Series([f"{day}-JAN-2013" for day in range(10, 30)], dtype=object)
    table = pd.DataFrame({"day": days}, columns=pd.Index(["day"], dtype=object))
    rdata.write_rds(path := tmp_path / "t.rds", table, file_format="ascii", compression=None)
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert Schema.infer(read_table(path)).datetime == ["day"]


@pytest.mark.parametrize("compress", [lzma.compress, bz2.compress])
def test_every_stream_is_read_or_the_file_is_refused(compress):
    first, second = compress(b"a,b\n1,2\n"), compress(b"3,4\n")
    assert len(read_table(io.BytesIO(first + bytes(12) + second + bytes(4)))) == 2
    for damaged in (first + b"junk" + second, first + second[:-5]):
        with pytest.raises(HetmixError, match="damaged"):
            read_table(io.BytesIO(damaged))


def test_zstandard_may_start_with_a_skippable_frame():
    skipped = b"P*M\x18" + struct.pack("<I", 4) + b"note"
    assert (
        len(read_table(io.BytesIO(skipped + pa.compress(b"a,b\n1,2\n", "zstd", asbytes=True)))) == 1
    )


def test_small_files_that_would_expand_hugely_are_refused(tmp_path):
    table = pd.DataFrame({"x": ["y" * 500_000] * 2 + ["y"] * 9998})
    table.to_stata(path := tmp_path / "t.dta", version=118, convert_strl=["x"], write_index=False)
    assert len(read_table(path)) == 10_000
    data = path.read_bytes()
    start = data.index(b"<data>") + 6
    path.write_bytes(data[:start] + data[start : start + 8] * 10_000 + data[start + 80_000 :])
    header = b"X\n" + struct.pack(">5i", 2, 0x40503, 0x20300, 19, 2_000_000)
    for bomb in (path, io.BytesIO(gzip.compress(header + b"\0\0\0\xfe" * 2_000_000))):
        with pytest.raises(HetmixError, match="would expand"):
            read_table(bomb)


def test_half_an_emoji_gets_a_message():
    broken = pd.Series(["ok", "cut \ud83d"], dtype=object)
    for table in (pd.DataFrame({"x": broken}), pd.DataFrame([[1, 2]], columns=pd.Index(broken))):
        with pytest.raises(HetmixError, match="half of a character"):
            Schema.infer(table)
    for text in ('[{"x": "cut \\ud83d"}, {"x": "b"}]', '{"\\ud83d": 1}\n{"\\ud83d": 2}'):
        with pytest.raises(HetmixError, match="half a character"):
            from_text(text)
