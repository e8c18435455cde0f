"""The result of the main job."""

import html
import json
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from hetmix.cluster._embedding import EmbeddingClustering
from hetmix.io._model import save
from hetmix.io._write import check_outputs, write_tables
from hetmix.report._content import Report
from hetmix.report._page import render
from hetmix.table._atomic import replacing_all
from hetmix.table._checks import check_memory
from hetmix.table._errors import count
from hetmix.table._schema import Schema
from hetmix.table._stream import Stream, Whole

FILES = ("report.html", "rows.csv", "summary.json", "schema.json", "model.hetmix")


@dataclass(frozen=True, repr=False, eq=False)
class Analysis:
    """What `analyze` found. A notebook shows it as the report.

    Attributes
    ----------
    rows : DataFrame
        One line per input row, in order: `row`, the identifier if there is one, `cluster`,
        `z1`, `z2`, ... and `confidence`. For a file in batches, the first use reads it again.
    summary : dict
        The figures, as `summary.json` holds them.
    schema : Schema
        How each column was understood, with `reasons`.
    model : EmbeddingClustering
        The fitted model, for new rows.
    """

    summary: dict[str, Any]
    schema: Schema
    model: EmbeddingClustering
    _results: Stream[pd.DataFrame]
    _report: Report
    _source: Path | None = None

    @cached_property
    def rows(self) -> pd.DataFrame:
        if isinstance(self._results, Whole):
            return self._results.value
        n_rows, width = self.summary["n_rows"], self.summary["n_components"] + 4
        check_memory(16 * n_rows * width, f"Results for {n_rows:,} rows", "Use write instead.")
        return pd.concat(self._results.each(), ignore_index=True)

    def write(self, folder: str | os.PathLike[str]) -> None:
        """Write the report, the rows, the summary, the schema and the model: all, or none."""
        paths = [Path(folder) / name for name in FILES]
        check_outputs(paths, [self._source])
        with replacing_all(paths) as drafts:
            report, rows, summary, schema, model = drafts
            report.write_text(render(self._report), "utf-8")
            write_tables(self._results.each(), rows)
            figures = json.dumps(self.summary, indent=2, ensure_ascii=False, allow_nan=False)
            summary.write_text(figures + "\n", "utf-8")
            self.schema.save(schema)
            save(self.model, model)

    def __repr__(self) -> str:
        rows, clusters = self.summary["n_rows"], self.summary["n_clusters"]
        return f"<Analysis of {count(rows, 'row')} in {count(clusters, 'cluster')}>"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and the notebook's apart.
        page = html.escape(render(self._report))
        style = "width: 100%; height: 720px; border: 0"
        return f'<iframe title="hetmix report" sandbox style="{style}" srcdoc="{page}"></iframe>'
