"""Where a Stata file's records lie, by StataCorp's description of the .dta formats 113 to 119."""

import re
import struct
from typing import Literal

import numpy as np

# A strL's cell points to text that is stored once, after the records.
LONG_STRING = np.dtype("V8")
_NEW_TYPES = {65526: "f8", 65527: "f4", 65528: "i4", 65529: "i2", 65530: "i1", 32768: "V8"}
_OLD_TYPES = {251: "i1", 252: "i2", 253: "i4", 254: "f4", 255: "f8"}
_HEADER = re.compile(
    rb"(?s)<stata_dta><header><release>\d+</release><byteorder>(?P<order>...)</byteorder>"
    rb"<K>(?P<columns>.{2}|.{4})</K><N>(?P<rows>.{4}|.{8})</N>.*?</timestamp></header><map>"
)
_OLD_HEADER_BYTES = 109


def stata_release(data: bytes | bytearray) -> int:
    release = re.match(rb"<stata_dta><header><release>(\d+)", data)
    return int(release[1]) if release else data[0]


def stata_records(data: bytes | bytearray) -> np.ndarray:
    """A view of the rows, with the fields f0, f1, ... It can be written to if `data` can."""
    header = _HEADER.match(data)
    if header is None:
        return _old_records(data)
    order = ">" if header["order"] == b"MSF" else "<"
    n_columns, n_rows = (
        int.from_bytes(header[key], "big" if order == ">" else "little")
        for key in ("columns", "rows")
    )
    offsets = struct.unpack_from(f"{order}14Q", data, header.end())
    types = struct.unpack_from(f"{order}{n_columns}H", data, offsets[2] + len("<variable_types>"))
    record = np.dtype([("", order + _NEW_TYPES.get(code, f"S{code}")) for code in types])
    return np.frombuffer(data, record, n_rows, offsets[9] + len("<data>"))


def long_string_bytes(data: bytes) -> int:
    """The size of the strL cells, once each holds its own text."""
    header = _HEADER.match(data)
    if header is None or b"<strls>GSO" not in data:
        return 0
    release = stata_release(data)
    order = ">" if header["order"] == b"MSF" else "<"
    entry = struct.Struct(f"{order}3sI{'Q' if release > 117 else 'I'}BI")
    n_column_bytes = {117: 4, 118: 2}.get(release, 3)
    byte_order: Literal["big", "little"] = "big" if order == ">" else "little"
    position = data.index(b"<strls>GSO") + len("<strls>")
    lengths = {}
    while data.startswith(b"GSO", position):
        _, column, row, _, length = entry.unpack_from(data, position)
        pointer = column.to_bytes(n_column_bytes, byte_order)
        lengths[pointer + row.to_bytes(8 - n_column_bytes, byte_order)] = length
        position += entry.size + length
    records = stata_records(data)
    names = [name for name in records.dtype.names or () if records.dtype[name] == LONG_STRING]
    return sum(lengths.get(pointer, 0) for name in names for pointer in records[name].tolist())


def _old_records(data: bytes | bytearray) -> np.ndarray:
    order = ">" if data[1] == 1 else "<"
    n_columns, n_rows = struct.unpack_from(f"{order}HI", data, 4)
    types = data[_OLD_HEADER_BYTES : _OLD_HEADER_BYTES + n_columns]
    # Each column has a type, a name, a sort key, a format, a label set and a label.
    described = 1 + 33 + 2 + (49 if data[0] >= 114 else 12) + 33 + 81
    position = _OLD_HEADER_BYTES + n_columns * described + 2
    while data[position]:  # notes and characteristics
        position += 5 + struct.unpack_from(f"{order}I", data, position + 1)[0]
    record = np.dtype([("", order + _OLD_TYPES.get(code, f"S{code}")) for code in types])
    return np.frombuffer(data, record, n_rows, position + 5)
