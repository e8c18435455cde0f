"""Read the data frames in R's files, from the objects that rdata parses.

Its own conversion drops the attributes of columns, and fails on the other objects of a workspace.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any
from zoneinfo import available_timezones

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetmix._io.cells import Cells
from hetmix._io.content import Content, damage_named
from hetmix._io.formats.labelled import LabelledColumn, as_cells, moments, times
from hetmix._io.options import Options
from hetmix._utils import HetmixError, check_width, ignoring_warnings, listing, quote

_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}
# The bits of a string's flags by which R marks its encoding.
_LATIN1 = 1 << 2
_UTF8 = 1 << 3
# The memory that the parser takes for a string.
_STRING_BYTES = 400
# The bytes with which a short string's record ends in the file.
_STRING = b"\x09\0\0\0"
# The records of NULL and of vectors with one item or none, each of which takes as much.
_SMALL_OBJECTS = (
    b"\0\0\0\xfe",
    b"\xfe\0\0\0",
    b"\n254",
    *(bytes([0, 0, 0, kind, 0, 0, 0, n]) for kind in (10, 13, 14, 16, 19) for n in (0, 1)),
)
# A lubridate Period counts these beside its seconds, with an average year.
_PERIOD = {"year": 31_557_600, "month": 2_629_800, "day": 86_400, "hour": 3600, "minute": 60}


def read_r(content: Content, options: Options) -> Cells:
    with damage_named(content.name, "R"), ignoring_warnings():
        parsed = _parsed(content)
        reader = _RObjectReader(options.encoding or parsed.extra.encoding or "utf-8", content.name)
        top = parsed.object
        objects = reader.pairs(top) if content.data.startswith(b"RD") else {"table": top}
        frames = dict(reader.frames(objects))
        if not frames:
            raise HetmixError(
                f"{content.name} holds no data frame. In R, convert the table with "
                "as.data.frame(), and save it again."
            )
        frame = list(frames.values())[options.chosen(list(frames), content.name, "table")]
        check_width(len(frame.value), content.name)
        cells = as_cells(reader.variables(frame), content.name)
    note = f"Left out {listing(reader.nested)}, whose cells are not single values."
    return replace(cells, notes=[*cells.notes, *[note] * bool(reader.nested)])


def _parsed(content: Content) -> Any:
    from rdata.parser import DEFAULT_ALTREP_MAP, parse_data

    n_bytes = _STRING_BYTES * content.data.count(_STRING) // 4
    n_bytes += _STRING_BYTES * sum(map(content.data.count, _SMALL_OBJECTS)) // 2
    content.check_size(n_bytes)

    def counted(kind: bytes) -> Any:
        def expand(state: Any) -> Any:
            nonlocal n_bytes
            is_range = kind.startswith(b"compact")
            n_bytes += 48 * state.value[0] if is_range else 400 * len(state.value[0].value)
            content.check_size(n_bytes)
            info, values = DEFAULT_ALTREP_MAP[kind](state)
            if kind == b"compact_intseq":  # rdata cuts a falling range short
                length, start, step = map(int, state.value)
                values = (start + step * np.arange(length)).astype(np.int32)
            elif kind == b"deferred_string":  # rdata spells NA as a number
                for index in np.flatnonzero(np.ma.filled(np.isnan(state.value[0].value), True)):
                    values[index].value = None
            return info, values

        return expand

    # A few bytes can stand for a range such as 1:2e9, or for its numbers as text.
    kinds = (b"compact_intseq", b"compact_realseq", b"deferred_string")
    expanders = {**DEFAULT_ALTREP_MAP, **{kind: counted(kind) for kind in kinds}}
    try:
        # R's text format escapes every carriage return that is data.
        is_text = content.data.startswith((b"A\r", b"RDA2\r", b"RDA3\r"))
        data = content.data.replace(b"\r\n", b"\n") if is_text else content.data
        return parse_data(data, altrep_constructor_dict=expanders)
    except (NotImplementedError, KeyError, RecursionError) as error:
        raise HetmixError(
            f"{content.name} is damaged, or holds an R object that cannot be read. In R, save "
            "the data frame alone with saveRDS(), or as CSV."
        ) from error


class _RObjectReader:
    """Converts parsed R objects to columns. `nested` lists the columns that it skips."""

    def __init__(self, encoding: str, source: str) -> None:
        self._encoding = encoding
        self._source = source
        self.nested = list[str]()

    def _text(self, node: Any) -> str | None:
        if node.value is None:
            return None
        marked = "cp1252" if node.info.gp & _LATIN1 else "utf-8" if node.info.gp & _UTF8 else None
        try:
            return str(node.value.decode(marked or self._encoding))
        except (UnicodeError, LookupError):
            raise HetmixError(
                f"{self._source} has text that is not valid {marked or self._encoding}. Give its "
                "encoding with --encoding, such as cp1252 (in Python: encoding=)."
            ) from None

    def pairs(self, node: Any) -> dict[str, Any]:
        """The items of a list of pairs, such as a workspace or an object's attributes."""
        items = {}
        while node is not None and node.info.type.name == "LIST":
            symbol = node.tag.referenced_object or node.tag
            items[self._text(symbol.value) or ""], node = node.value
        return items

    def _attribute(self, node: Any, name: str) -> list[Any]:
        attribute = self.pairs(node.attributes).get(name)
        values = None if attribute is None else self._values(attribute)
        return [] if values is None else values.to_pylist()

    def _values(self, node: Any) -> pa.Array | None:
        if node.info.type.name == "STR":
            return pa.array(list(map(self._text, node.value)), pa.large_string())
        if node.info.type.name not in ("LGL", "INT", "REAL"):
            return None
        values = np.ma.getdata(node.value)
        return pa.array(values, mask=np.ma.getmaskarray(node.value) | (values != values))

    def frames(self, objects: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
        """The data frames, and those in plain lists."""
        for name, node in objects.items():
            if node.info.type.name != "VEC":
                continue
            classes = self._attribute(node, "class")
            if "data.frame" in classes:
                yield prefix + name, node
            elif not classes:
                names = self._attribute(node, "names") or [""] * len(node.value)
                items = {n or str(index + 1): node.value[index] for index, n in enumerate(names)}
                yield from self.frames(items, f"{prefix}{name}$" if len(objects) > 1 else prefix)

    def variables(self, frame: Any) -> Iterator[LabelledColumn]:
        rows = self._attribute(frame, "row.names")
        n_rows = abs(rows[1]) if len(rows) == 2 and rows[0] is None else len(rows)
        if rows and isinstance(rows[0], str) and not all(map(str.isdigit, rows)):
            yield LabelledColumn("rownames", pa.array(rows, pa.large_string()))
        labels = self._attribute(frame, "variable.labels") or self._attribute(frame, "var.labels")
        for position, name in enumerate(name or "" for name in self._attribute(frame, "names")):
            node = frame.value[position]
            values = self._values(node)
            if values is not None and len(values) == n_rows:
                label = (self._attribute(node, "label") or labels[position:] or [""])[0]
                yield replace(self._variable(name, node, values), label=str(label or ""))
            elif "Surv" in self._attribute(node, "class") and len(node.value) == 2 * n_rows:
                kind = self._attribute(node, "type")
                if kind != ["right"] and kind:
                    raise HetmixError(
                        f"{self._source}, column {quote(name)}: this Surv is of the type "
                        f"{quote(kind[0])}, and hetmix analyses right-censored times with one kind "
                        "of event. Save its time and status as plain columns, or leave it out."
                    )
                yield LabelledColumn(f"{name}.time", values[:n_rows])  # type: ignore[index]
                yield LabelledColumn(f"{name}.status", values[n_rows:])  # type: ignore[index]
            else:
                self.nested.append(name)

    def _variable(self, name: str, node: Any, values: pa.Array) -> LabelledColumn:
        classes = set(self._attribute(node, "class"))
        if "factor" in classes:
            levels = pa.array(self._attribute(node, "levels"), pa.string()).dictionary_encode()
            codes = levels.indices.take(pc.subtract(values.cast(pa.int32()), 1))
            is_ordered = "ordered" in classes
            values = pa.DictionaryArray.from_arrays(codes, levels.dictionary, ordered=is_ordered)
        elif classes & {"Date", "POSIXct"}:
            zone = next(map(_known_zone, self._attribute(node, "tzone")), None)
            values = moments(values, "1970-01-01", 86_400 if "Date" in classes else 1, zone)
        elif classes & {"difftime", "ITime"}:
            unit = _SECONDS[(self._attribute(node, "units") or ["secs"])[0]]
            values = times(values, unit, name if classes & {"hms", "ITime"} else None)
        elif classes & {"Period", "Duration", "Interval"}:
            parts = ((self._attribute(node, unit), size) for unit, size in _PERIOD.items())
            longer = sum(np.array(part, float) * size for part, size in parts if part)
            values = times(pa.array(np.asarray(values, float) + longer), 1, None)
        elif "integer64" in classes:
            whole = np.ma.getdata(node.value).view(np.int64)
            values = pa.array(whole, mask=whole == np.iinfo(np.int64).min)
        elif self.pairs(node.attributes).keys() & {"labels", "na_values", "na_range"}:
            return self._labelled(name, node, values)
        return LabelledColumn(name, values)

    def _labelled(self, name: str, node: Any, values: pa.Array) -> LabelledColumn:
        """A haven-labelled column from SPSS or Stata, with its user-missing codes as nulls."""
        listed = self._attribute(node, "na_values")
        span = self._attribute(node, "na_range")

        def is_missing(code: Any) -> bool:
            return code is None or code in listed or bool(span and span[0] <= code <= span[1])

        codes = [code for code in pc.unique(values).to_pylist() if is_missing(code)]
        values = pc.if_else(pc.is_in(values, pa.array(codes, values.type)), None, values)
        coded = self.pairs(node.attributes).get("labels")
        names = [] if coded is None else self._attribute(coded, "names")
        pairs = zip(self._attribute(node, "labels"), names, strict=False)
        labels = {code: text or "" for code, text in pairs if not is_missing(code)}
        return LabelledColumn(name, values, value_labels=labels)


@cache
def _known_zone(zone: str | None) -> str | None:
    return zone if zone not in ("UTC", "GMT") and zone in available_timezones() else None
