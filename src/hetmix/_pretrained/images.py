"""Check, identify and open image files."""

import hashlib
import re
import stat
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from hetmix._utils import HetmixError, ignoring_warnings, quote

ENDINGS = (".jpg", ".jpeg", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".avif")
# Pillow reads some other formats by starting another program.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")
_MAX_PIXELS = 80_000_000
_MAX_BYTES = 2**30
# Models see a few hundred pixels, so the shorter side is first brought down to about this.
_SIDE = 1024
# A model scales the shorter side up, which would turn a thin strip into a huge image.
_MAX_ASPECT = 16
# The Pillow transposition that undoes each EXIF orientation.
_TURNS = {2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", 5: "TRANSPOSE"}
_TURNS |= {6: "ROTATE_270", 7: "TRANSVERSE", 8: "ROTATE_90"}
_URL = re.compile(r"[a-z][a-z0-9+.-]+://|data:", re.IGNORECASE)


class _Unusable(Exception):
    """An unusable image. The message is a predicate, such as "does not exist"."""


def image_problem(cell: str, path: str) -> str | None:
    """What is wrong with the image that a cell names, which is at `path`."""
    if _URL.match(cell):
        return "is a URL, and none is ever fetched"
    try:
        _digest(path)
    except _Unusable as error:
        return str(error)
    return None


def image_digest(path: str) -> bytes:
    try:
        return _digest(path)
    except _Unusable as error:
        raise HetmixError(f"The image {quote(path)} {error}.") from None


def open_image(path: str) -> Any:
    """The image as a viewer shows it: upright, in RGB, and on white where it is transparent."""
    from PIL import Image

    with _opened(path) as file:
        file.draft("RGB", (_SIDE, _SIDE))
        image = _upright(file)
    if image.mode.startswith(("I", "F")):  # converting would clip all but the darkest pixels
        pixels = np.nan_to_num(np.asarray(image, np.float32))
        pixels = (pixels - pixels.min()) * (255 / (np.ptp(pixels) or 1))
        image = Image.fromarray(pixels.astype(np.uint8))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    shorter = min(image.size)
    x, y = (max(side - _MAX_ASPECT * shorter, 0) // 2 for side in image.size)
    box = (x, y, image.width - x, image.height - y)
    return image.convert("RGB").reduce(max(shorter // _SIDE, 1), box)


def _upright(image: Any) -> Any:
    """The image turned as its EXIF orientation says.

    Pillow's `exif_transpose` also rewrites the EXIF data, and fails on malformed entries.
    """
    from PIL import ExifTags, Image

    image.load()  # a TIFF turns itself here
    turn = None
    with suppress(Exception), ignoring_warnings():  # a viewer too ignores what it cannot read
        turn = _TURNS.get(image.getexif().get(ExifTags.Base.Orientation))
    return image.transpose(Image.Transpose[turn]) if turn else image.copy()


def _digest(path: str) -> bytes:
    try:
        status = Path(path).stat()
        if not stat.S_ISREG(status.st_mode):
            raise _Unusable("is not a file")
        if status.st_size > _MAX_BYTES:
            raise _Unusable(f"has {status.st_size:,} bytes, and the limit is {_MAX_BYTES:,}")
        return _checked(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        raise _Unusable("does not exist") from None
    except OSError as error:
        raise _Unusable(f"cannot be read ({error.strerror})") from None


@lru_cache(maxsize=2**20)
def _checked(path: str, *version: int) -> bytes:
    """The file's SHA-256, after checking that it decodes. `version` is only a cache key."""
    from PIL import Image, UnidentifiedImageError

    with Path(path).open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").digest()
    too_large = _Unusable(f"is too large: the limit is {_MAX_PIXELS:,} pixels")
    try:
        with _opened(path) as image:
            if image.width * image.height > _MAX_PIXELS:
                raise Image.DecompressionBombError
            image.draft("RGB", (1, 1))
            image.load()
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise _Unusable(f"is damaged, or is not in {', '.join(_FORMATS)} format") from None
    except Exception:  # each of Pillow's decoders fails in its own way
        raise _Unusable("is damaged or cut off") from None
    return digest


def _opened(path: str) -> Any:
    from PIL import Image

    with ignoring_warnings(Image.DecompressionBombWarning):
        return Image.open(path, formats=_FORMATS)
