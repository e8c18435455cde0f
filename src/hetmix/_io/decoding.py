"""Turn text into UTF-8.

Nothing in a file says which legacy code page it has, and a wrong guess garbles labels in silence.
So any but the Unicode encodings must be named.
"""

import codecs
import json
from collections.abc import Iterable, Iterator

from hetmix._utils import HetmixError


def encoding_of(head: bytes, given: str | None) -> str:
    """The given encoding, or the one of UTF-8, UTF-16 and UTF-32 that the first bytes show."""
    return codecs.lookup(given or json.detect_encoding(head)).name


def whole_as_utf8(data: bytes, encoding: str, source: str) -> bytes:
    is_ready = encoding == "utf-8" and data.isascii()
    return data if is_ready else b"".join(as_utf8([data], encoding, source))


def as_utf8(chunks: Iterable[bytes], encoding: str, source: str) -> Iterator[bytes]:
    """The text without a byte-order mark."""
    n_lines = 1
    try:
        for text in codecs.iterdecode(chunks, "utf-8-sig" if encoding == "utf-8" else encoding):
            chunk = text.encode()
            yield chunk
            n_lines += chunk.count(b"\n")
    except UnicodeError as error:
        before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
        line = n_lines + before.count(b"\n")
        raise HetmixError(
            f"{source}, line {line:,}: the text is not valid {encoding.removesuffix('-sig')}. Save "
            "the file as UTF-8, or give its encoding with --encoding (in Python: encoding=). Excel "
            "writes cp1252 in Western Europe and the Americas, and elsewhere cp1250, cp1251, cp932 "
            "or gb18030."
        ) from None
