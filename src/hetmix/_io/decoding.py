"""Turn text in any encoding into UTF-8."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from hetmix._utils import HetmixError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# What spreadsheets and databases export. Rarer code pages would win by chance on short text.
_LEGACY = ["cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"]
_LEGACY += ["cp932", "euc_jp", "gb18030", "big5", "cp949", "koi8_r", "mac_roman", "cp850"]
_MOST_PIECES = 2000
_CONTROLS = re.compile(rb"[\x00-\x08\x0e-\x19\x1c-\x1e]")
# In Latin script, no symbol stands inside a word, and accented letters do not come in runs.
_GARBLED = re.compile(
    r"[a-zà-ÿ][À-ÞŠŽŸŒ]|[^\W\d][¡-¬®¯±³¶¸¹¼-¿×÷ƒ†‡ˆ‰‹›˜‚„][^\W\d]|[À-ÿ]{4}|[¡-ÿ]{5}|[ƒˆ˜]"
)


def to_utf8(content: bytes, encoding: str | None, source: str) -> tuple[bytes, list[str]]:
    """The text in UTF-8 without a byte-order mark, and a note if its encoding was a guess."""
    notes = []
    encoding = encoding or _unicode_encoding(content[:4096])
    if encoding is None:
        _check_is_text(content, source)
        if content.isascii() or _is_utf8(content):
            return content.removeprefix(codecs.BOM_UTF8), []
        encoding = _legacy_encoding([content], content.startswith(codecs.BOM_UTF8))
        notes = [_guessed(encoding)]
    try:
        text = content.decode(encoding).encode().removeprefix(codecs.BOM_UTF8)
    except UnicodeError as error:
        before = content[: getattr(error, "start", 0)].decode(encoding, "replace")
        raise _invalid(source, before.count("\n") + 1, encoding) from None
    _check_is_text(text, source)
    return text, notes


def roughly_utf8(head: bytes, encoding: str | None) -> bytes:
    """The start of a text, with its ASCII characters right. No code page has to be guessed."""
    encoding = encoding or _unicode_encoding(head[:4096]) or "utf-8"
    return head.decode(encoding, "replace").encode("utf-8", "replace").removeprefix(codecs.BOM_UTF8)


class Decoder:
    """`to_utf8` for text in chunks, which `read` gives anew at each call.

    The first chunk that is not ASCII settles the encoding. The text `is_as_stored` if nothing but
    a byte-order mark of `n_skipped` bytes was changed.
    """

    def __init__(
        self, read: Callable[[], Iterator[bytes]], encoding: str | None, source: str
    ) -> None:
        self._read, self.encoding, self._source = read, encoding, source
        self.notes: list[str] = []
        self.n_skipped = 0

    @property
    def is_as_stored(self) -> bool:
        return self.encoding is None or codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig")

    def chunks(self) -> Iterator[bytes]:
        decoder, n_lines = None, 0
        for at, chunk in enumerate(chain(self._read(), [b""])):
            if at == 0 and self.encoding is None:
                self.encoding = _unicode_encoding(chunk[:4096])
            if self.encoding is None and not chunk.isascii():
                _check_is_text(chunk, self._source)
                self._settle(chunk)
            if self.encoding is not None:
                encoding = "utf-8" if self.is_as_stored else self.encoding
                decoder = decoder or codecs.getincrementaldecoder(encoding)()
                chunk = self._decoded(decoder, chunk, n_lines)
            if at == 0:
                _check_is_text(chunk, self._source)
                self.n_skipped = len(codecs.BOM_UTF8) * chunk.startswith(codecs.BOM_UTF8)
                chunk = chunk[self.n_skipped :]
            n_lines += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))
            yield chunk

    def _settle(self, chunk: bytes) -> None:
        try:
            codecs.getincrementaldecoder("utf-8")().decode(chunk)
            self.encoding = "utf-8"
        except UnicodeError:
            self.encoding = _legacy_encoding(self._read(), chunk.startswith(codecs.BOM_UTF8))
            self.notes = [_guessed(self.encoding)]

    def _decoded(self, decoder: codecs.IncrementalDecoder, chunk: bytes, n_lines: int) -> bytes:
        state = decoder.getstate()
        if self.is_as_stored and not state[0] and chunk.isascii():
            return chunk
        try:
            return decoder.decode(chunk, final=not chunk).encode()
        except UnicodeError as error:
            decoder.setstate(state)
            decoder.errors = "replace"
            before = decoder.decode(chunk[: max(0, getattr(error, "start", 0) - len(state[0]))])
            line = n_lines + before.count("\n") + 1
            raise _invalid(self._source, line, str(self.encoding)) from None


def _guessed(encoding: str) -> str:
    return f"The text is not UTF-8, and is read as {encoding}. --encoding overrides this."


def _invalid(source: str, line: int, encoding: str) -> HetmixError:
    return HetmixError(
        f"{source}, line {line:,}: the text is not valid {encoding}. "
        "Save the file as UTF-8, or give its encoding with --encoding."
    )


def _unicode_encoding(head: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 6 and min(even, odd) <= max(even, odd) / 20:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _check_is_text(content: bytes, source: str) -> None:
    head = content[:65536]
    if len(_CONTROLS.findall(head)) > len(head) / 25:
        raise HetmixError(
            f"{source} is a binary file of no known kind. Save the table as CSV, Excel or "
            "Parquet, or give the encoding of its text with --encoding."
        )


def _is_utf8(content: bytes) -> bool:
    bounds = pa.array([0, len(content)], pa.int64()).buffers()[1]
    try:
        whole = pa.Array.from_buffers(pa.large_string(), 1, [None, bounds, pa.py_buffer(content)])
        whole.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _pieces(content: bytes) -> Iterator[bytes]:
    """The cells that are not ASCII."""
    for found in re.finditer(rb"[\x80-\xff][^\r\n,;\t]{0,200}", content):
        start = found.start()
        yield re.split(rb"[\r\n,;\t]", content[max(start - 30, 0) : start])[-1] + found[0]


def _legacy_encoding(chunks: Iterable[bytes], has_mark: bool) -> str:
    found = (piece for chunk in chunks if not chunk.isascii() for piece in _pieces(chunk))
    pieces = list(islice(found, _MOST_PIECES))
    sample = b"\n".join(piece for piece in pieces if len(piece) < 200) or pieces[0]
    as_utf8 = sample.decode("utf-8", "replace")
    n_invalid = as_utf8.count("\ufffd")
    if has_mark or sum(c > "\x7f" for c in as_utf8) >= 3 * n_invalid:
        return "utf-8"  # mostly UTF-8, so the rest is damage, and decoding says where
    if _n_odd(sample, "cp1252") <= len(pieces) / 10:
        return "cp1252"
    from charset_normalizer import from_bytes

    ranked = [match.encoding for match in from_bytes(sample, cp_isolation=_LEGACY)]
    return min(ranked, key=lambda encoding: _n_odd(sample, encoding), default="cp1252")


def _n_odd(sample: bytes, encoding: str) -> int:
    pieces = sample.decode(encoding, "replace").split("\n")
    return sum("\ufffd" in piece or bool(_GARBLED.search(piece)) for piece in pieces)
