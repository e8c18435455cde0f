"""The arguments that several commands share."""

import re
from pathlib import Path
from typing import Annotated

import typer

from hetmix._utils import HetmixError, quote

File = Annotated[
    Path,
    typer.Argument(
        metavar="FILE",
        help="The table: CSV or other text, Excel, SPSS, SAS, Stata, R, Parquet, JSON or ARFF. "
        "`-` is standard input, and a folder of CSV or Parquet files is one table.",
    ),
]
Out = Annotated[
    Path,
    typer.Option(
        "--out", "-o", metavar="OUT", help="Where to write: .csv, .parquet, .xlsx, .sav or .dta."
    ),
]
PaperTable = Annotated[
    Path | None,
    typer.Option("--out", "-o", metavar="OUT", help="Also write a .csv, .html or .xlsx file."),
]
Folder = Annotated[
    Path, typer.Option("--out", "-o", metavar="DIR", help="The folder for the report and results.")
]
Save = Annotated[
    Path | None, typer.Option(metavar="MODEL", help="Also save the model, for `hetmix apply`.")
]
Force = Annotated[
    bool,
    typer.Option("--force", help="Replace outputs that were edited, or that hetmix did not write."),
]
Seed = Annotated[int, typer.Option(metavar="N", help="The same seed gives the same result.")]
Clusters = Annotated[
    str, typer.Option(metavar="N", help="How many clusters, or `auto` to choose from 2 to 10.")
]
MinClusters = Annotated[
    int, typer.Option(metavar="N", help="The fewest clusters that `auto` takes.")
]
ColumnWeights = Annotated[
    list[str] | None,
    typer.Option(metavar="COL=W", help="Let a column or a vector count W times. Repeat it."),
]
Threshold = Annotated[
    float | None,
    typer.Option(metavar="P", help="Of two classes, predict the event from this probability on."),
]
HeldOut = Annotated[
    str | None, typer.Option("--target", metavar="COL", help="An outcome column to leave out.")
]


def parse_count(option: str, text: str) -> int | str:
    """A whole number from 1 up, or "auto"."""
    if text == "auto":
        return text
    if not text.isdecimal() or int(text) < 1:
        raise HetmixError(f"{option} takes a whole number from 1 up, or auto, not {quote(text)}.")
    return int(text)


def parse_weights(texts: list[str] | None) -> dict[str, float] | None:
    weights = {}
    for text in texts or ():
        name, _, weight = text.rpartition("=")
        if not name or not re.fullmatch(r"\d+\.?\d*|\.\d+", weight.strip()):
            raise HetmixError(
                f"--column-weight takes a column and a number, such as age=2, not {quote(text)}."
            )
        weights[name] = float(weight)
    return weights or None
