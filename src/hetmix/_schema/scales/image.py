"""Paths of image files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hetmix._parse import Frame, Labels, RawColumn
from hetmix._pretrained import ENDINGS, SUGGESTED, image_problem
from hetmix._schema.scales.base import Items
from hetmix._utils import HetmixError, Level, count, quote

_MIN_SHARE = 0.8
_MAX_LISTED = 30


class Image(Items):
    """Image files, held as absolute paths. Only a pretrained model makes a feature of them."""

    name = "image"

    def read(self, raw: RawColumn, missing: Sequence[Level], format: str | None) -> Labels:
        labels = raw.labels(missing)
        return labels.without([not str(value).strip() for value in labels.values])

    def recognise(self, values: Sequence[str]) -> str | None:
        n_images = sum(value.lower().endswith(ENDINGS) for value in values)
        return "paths of images" if values and n_images >= _MIN_SHARE * len(values) else None


def image_files(frame: Frame, name: str, cells: Labels) -> Labels:
    """The cells as absolute paths, with one error for all the files that cannot be used."""
    source = Path(frame.origin.get("path", ".")).absolute()
    folder = source if source.is_dir() else source.parent
    cells = cells.without(cells.counts()[:-1] == 0)
    written = [str(value).strip() for value in cells.values]
    paths = [str(folder / _as_here(cell)) for cell in written]
    problems = list(map(image_problem, written, paths))
    rows = np.flatnonzero(cells.spread([problem is not None for problem in problems], False))
    if len(rows) == 0:
        return Labels(cells.codes, paths)
    lines = [
        f"  {frame[name].error(row, f'{quote(written[code])} {problems[code]}.')}"
        for row, code in zip(rows[:_MAX_LISTED].tolist(), cells.codes[rows].tolist(), strict=False)
    ]
    lines += [f"  and {len(rows) - _MAX_LISTED:,} more."] * (len(rows) > _MAX_LISTED)
    start = "the table's folder" if "path" in frame.origin else "the working folder"
    hint = "" if "path" in frame.origin else " With hetmix.read_table they start at the file's."
    raise HetmixError(
        "\n".join([f"The image cannot be used in {count(len(rows), 'row')}:", *lines])
        + f"\nCorrect those cells, or empty them to make them missing. Relative paths start at "
        f"{start}, {folder}.{hint}"
    )


def needs_model(name: str) -> str:
    """Why a column of images is left out."""
    model = SUGGESTED["image"]
    return (
        f'images, which need a pretrained model: pass --pretrained "{name}={model}", or in Python '
        f'or a schema, models={{"{name}": "{model}"}}'
    )


def scale_for_model(raw: RawColumn, missing: Sequence[Level] = ()) -> str:
    """The scale of a column that is given to a pretrained model."""
    texts = [str(value).strip() for value in Image().read(raw, missing, None).values[:2000]]
    return "image" if Image().recognise(texts) else "text"


def _as_here(cell: str) -> Path:
    """A cell as a path on this system, even if the table was written on Windows."""
    path = cell.replace("\\", "/")
    return Path(path).expanduser() if path.startswith("~/") else Path(path)
