"""Read SPSS, SAS and Stata files, through pyreadstat."""

import codecs
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from hetmix._io.cells import Cells, WriteBack
from hetmix._io.content import Content, allowed_bytes, damage_named
from hetmix._io.formats.labelled import LabelledColumn, as_cells, moments, times
from hetmix._io.formats.signatures import package_of
from hetmix._io.formats.stata_records import long_string_bytes, stata_release
from hetmix._io.options import Options
from hetmix._parse import DAY
from hetmix._utils import HetmixError, check_width, ignoring_warnings

_MEMBER = re.compile(rb"(?s)HEADER RECORD\*{7}MEMB(?:ER.{134}SAS {5}(.{8})|V8.{134}SAS {5}(.{32}))")
_SAS_DATES = (
    r"DATE|DAY|DOWNAME|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|JUL(DAY|IAN)|MON(NAME|TH|YY)"
    r"|QTRR?|WEEK(DATE|DATX|DAY|[UVW])|WORDDAT[EX]|YEAR|YYMON|([BE]|IS)8601DA|NLDATE\w*"
    r"|EURDF(DD|DE|MY|WDX|WKX)"
)
_SAS_MOMENTS = (
    r"DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|([BE]|IS)8601(D[NTXZ]|LX)"
    r"|NLDATM\w*|EURDFDT"
)
# Each package's display formats for dates, with their origin and the seconds in their unit.
_DATES = {
    "SPSS": {"[AEJS]?DATE|DATETIME|YMDHMS|[QM]O?YR|WKYR": ("1582-10-14", 1.0)},
    "SAS": {_SAS_DATES: ("1960-01-01", DAY), _SAS_MOMENTS: ("1960-01-01", 1.0)},
    "Stata": {"%-?t?d.*": ("1960-01-01", DAY), "%-?t[cC].*": ("1960-01-01", 1e-3)},
}
_TIMES = {
    "SPSS": "[DM]?TIME",
    "SAS": r"TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|([BE]|IS)8601(T[MXZ]|LZ)|NLTIM\w*",
    "Stata": r"%-?t[cC](?:[Hh][Hh]|MM|SS|[ap]m|[AP]M|[:._s])+",
}
_STATA_MONTHS = {"m": 1, "q": 3, "h": 6}


def read_package(content: Content, options: Options) -> Cells:
    import pyreadstat

    package, key = package_of(content.data) or ("", "")
    data = _member(content, options) if key == "xport" else content.data
    if key != "xport":
        options.refuse(("sheet",), content.name, "one table")
    if key == "por":
        options.refuse(("encoding",), content.name, "a portable file")
    encoding = options.encoding and _iconv_name(options.encoding)
    # Before version 14, Stata does not say which encoding it wrote.
    if key == "dta" and stata_release(data) < 118:
        encoding = encoding or "UTF-8"
    given = {"encoding": encoding} if encoding else {}
    reader = partial(getattr(pyreadstat, f"read_{key}"), disable_datetime_conversion=True, **given)

    def read(**how: Any) -> tuple[Any, Any]:
        try:
            return reader(io.BytesIO(data), **how)
        except (pyreadstat.ReadstatError, UnicodeError) as error:
            if isinstance(error, UnicodeError) or re.search("encoding|character set", str(error)):
                raise HetmixError(
                    f"{content.name} has text that is not in the encoding which it states, or "
                    "states none. Give the right one with --encoding, such as cp1252 (in Python: "
                    "encoding=)."
                ) from None
            raise

    with damage_named(content.name, package), ignoring_warnings():
        header = read(metadataonly=True, **({"user_missing": True} if key == "sav" else {}))[1]
        check_width(header.number_columns, content.name)
        row_bytes = sum(max(width, 16) for width in header.variable_storage_width.values()) or 16
        n_rows = max(header.number_rows or 0, 0)
        content.check_size(n_rows * 16 * header.number_columns)
        content.check_size(long_string_bytes(data) if key == "dta" else 0)
        # A compressed file need not state its rows.
        most = allowed_bytes(content.n_stored) // row_bytes + 1
        frame, metadata = read(row_limit=0 if n_rows or key != "sav" else most)
        content.check_size(0 if n_rows else len(frame) * row_bytes)
        labels = metadata.variable_value_labels | _catalogued(content, key, metadata, encoding)
        variables = _variables(frame, metadata, package, labels, header.missing_ranges)
        cells = as_cells(variables, content.name)
    can_be_filled = key == "sav" or (key == "dta" and stata_release(data) >= 113)
    return replace(cells, write_back=WriteBack(key, encoding) if can_be_filled else None)


def _iconv_name(encoding: str) -> str:
    """The iconv name of a Python encoding, which is what pyreadstat takes."""
    name = codecs.lookup(encoding).name.removesuffix("-sig").upper()
    name = name.replace("ISO8859", "ISO-8859").replace("MAC-ROMAN", "MACINTOSH")
    return name if name == "SHIFT_JIS" else name.replace("_", "-")


def _member(content: Content, options: Options) -> bytes:
    """A transport file with only the chosen one of its tables."""
    members = [m for m in _MEMBER.finditer(content.data) if m.start() % 80 == 0]
    if not members:
        return content.data
    names = [(m[1] or m[2]).decode("latin-1").strip() for m in members]
    index = options.chosen(names, content.name, "table")
    bounds = [*(m.start() for m in members), len(content.data)]
    return content.data[: bounds[0]] + content.data[bounds[index] : bounds[index + 1]]


def _catalogued(
    content: Content, key: str, metadata: Any, encoding: str | None
) -> dict[str, dict[Any, str]]:
    """Each column's value labels, from the SAS catalogue beside the table if there is one."""
    import pyreadstat

    if key != "sas7bdat" or content.path is None:
        return {}
    for path in (content.path.with_suffix(".sas7bcat"), content.path.with_name("formats.sas7bcat")):
        if path.is_file():
            with damage_named(path.name, "SAS"):
                stored = pyreadstat.read_sas7bcat(path, encoding or None)[1].value_labels
            sets = {_bare(shown): labels for shown, labels in stored.items()}
            used = {name: _bare(shown) for name, shown in metadata.variable_to_label.items()}
            return {name: sets[shown] for name, shown in used.items() if shown in sets}
    return {}


def _variables(
    frame: Any, metadata: Any, package: str, labels: dict[str, Any], missing: dict[str, Any]
) -> Iterator[LabelledColumn]:
    for name, cells in frame.items():
        is_text = metadata.readstat_variable_types[name] == "string"
        values = pa.array(cells, pa.large_string() if is_text else None, from_pandas=True)
        if not is_text:
            values = values.cast(pa.float64(), safe=False)
        # A format in a SAS catalogue is the user's own, whatever it is called.
        if not is_text and not (package == "SAS" and name in labels):
            values = _timed(values, package, metadata.original_variable_types.get(name) or "", name)
        value_labels = {
            code: text
            for code, text in labels.get(name, {}).items()
            if isinstance(code, str) == is_text
            and code == code
            and not any(span["lo"] <= code <= span["hi"] for span in missing.get(name, ()))
        }
        measure = metadata.variable_measure.get(name, "unknown")
        label = metadata.column_names_to_labels.get(name) or ""
        yield LabelledColumn(
            name, values, label, value_labels, None if measure == "unknown" else measure
        )


def _bare(shown: str) -> str:
    """A display format without its width."""
    return re.sub(r"\d*\.?\d*$", "", shown).upper()


def _timed(values: pa.Array, package: str, shown: str, name: str) -> pa.Array:
    """Numbers as the dates or times that their display format makes of them."""
    shown = shown if package == "Stata" else _bare(shown)
    if re.fullmatch(_TIMES[package], shown):
        if package != "Stata":
            return times(values, 1, name)
        days = np.asarray(values.drop_null()) // (1000 * DAY)
        if len(np.unique(days)) <= 1:  # otherwise the format only hides the date
            return times(pa.array(np.asarray(values) % (1000 * DAY)), 1e-3, name)
    for pattern, (origin, unit) in _DATES[package].items():
        if re.fullmatch(pattern, shown):
            return moments(values, origin, unit)
    if package != "Stata" or not (period := re.match("%-?t([wmqh])", shown)):
        return values
    counts = np.asarray(values)
    counts = np.where(np.abs(counts) < 1e6, counts, np.nan)
    # Stata's year has 52 weeks, of which the last is longer.
    is_week = period[1] == "w"
    months = counts // 52 * 12 if is_week else counts * _STATA_MONTHS[period[1]]
    firsts = (np.datetime64("1960-01") + months.astype("timedelta64[M]")).astype("datetime64[D]")
    first_days = (firsts - np.datetime64(0, "D")) / np.timedelta64(1, "D")
    days = first_days + is_week * 7 * (counts % 52)
    return moments(pa.array(days), "1970-01-01", DAY)
