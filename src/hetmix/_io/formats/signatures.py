"""The first bytes by which each format is known."""

import re

from hetmix._io.compression import is_tar

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ARFF = re.compile(rb"(?:\s|%[^\r\n]*+)*+@(?:relation|attribute)\s", re.IGNORECASE)
JSON_START = re.compile(
    rb'(?:\s|(?://|#|```)[^\r\n]*+)*+(?:(\[)\s*)?\{\s*(?:"(?:[^"\\\n]|\\.)*+"\s*:|\})'
)
_R = re.compile(
    rb"RD[ABX][23]\r?\n|X\n\0\0\0[\x02\x03]|B\n[\x02\x03]\0\0\0|A\r?\n[23](\r?\n\d{6}){2}\r?\n"
)
# The first bytes of each statistics package's format, the package, and pyreadstat's name for it.
_PACKAGES = (
    (rb"\$FL[23]@", "SPSS", "sav"),
    (
        rb"(?s)(?=.{0,40}ASCII SPSS PORT FILE|\xc1\xe2\xc3\xc9\xc9@).{456,480}SPSSPORT",
        "SPSS",
        "por",
    ),
    (rb"\0{12}\xc2\xea\x81\x60", "SAS", "sas7bdat"),
    (rb"HEADER RECORD\*{7}LIB", "SAS", "xport"),
    (rb"<stata_dta>|[\x69\x6c\x6e\x6f\x71-\x73][\x01\x02]\x01\x00", "Stata", "dta"),
)
_UNSUPPORTED = {
    rb"\0{12}\xc2\xea\x81\x63": "a SAS catalogue of value labels, not the table beside it",
    rb"(?:\*\*COMPRESSED\*\* ){2}": "a SAS CPORT file, which only SAS reads",
    rb"\x80[\x02-\x05][\x95c(\]}]": "a Python pickle",
    rb"SQLite format 3\0": "an SQLite database",
    rb"%PDF-": "a PDF document",
    rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:!doctype|html|\?xml|table[ >])": "an HTML or XML document",
}


def is_workbook(head: bytes) -> bool:
    return head.startswith(_WORKBOOKS)


def is_arff(content: bytes) -> bool:
    return _ARFF.match(content) is not None


def is_json(content: bytes) -> bool:
    return JSON_START.match(content) is not None


def is_r(head: bytes) -> bool:
    return _R.match(head) is not None


def package_of(head: bytes) -> tuple[str, str] | None:
    matches = ((package, key) for magic, package, key in _PACKAGES if re.match(magic, head))
    return next(matches, None)


def columnar_kind(head: bytes) -> str | None:
    if head.startswith(b"PAR1") and b"\0" in head[:4096]:
        return "Parquet"
    return "Feather" if head.startswith((b"ARROW1\0", b"FEA1\0", b"\xff\xff\xff\xff")) else None


def unsupported_kind(head: bytes) -> str | None:
    return next((what for magic, what in _UNSUPPORTED.items() if re.match(magic, head)), None)


def is_other_format(head: bytes) -> bool:
    """Whether a file that starts so is known not to be text."""
    is_table = is_workbook(head) or columnar_kind(head) or package_of(head) or is_r(head)
    return bool(is_table or is_tar(head) or unsupported_kind(head))
