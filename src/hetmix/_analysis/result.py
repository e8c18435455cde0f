"""The result of the main job."""

import html
import json
import os
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd

from hetmix._analysis.output_folder import analysis_outputs
from hetmix._analysis.paper_files import paper_files
from hetmix._analysis.predictor import Predictor
from hetmix._io import write_tables
from hetmix._persist import write_model
from hetmix._report import Report, tables_of
from hetmix._schema import Schema
from hetmix._stream import Stream, Whole
from hetmix._utils import check_memory, count, meanwhile
from hetmix.cluster import EmbeddingClustering
from hetmix.trial import TrialModel


@dataclass(frozen=True, repr=False, eq=False)
class Analysis:
    """What `analyze` found. A notebook shows it as the report.

    Attributes
    ----------
    rows : DataFrame
        One line per input row, in order: `row`, the identifier if there is one, `cluster`,
        `z1`, `z2`, ... `confidence` (empty without natural clusters), `cluster_name` and
        `typicality` (the model's `score_samples`). It has a pandas input's index. For a file in
        batches, the first use reads it again. With `per` there is a line for each unit, which is
        also the index.
    profiles : DataFrame
        For each cluster and column: the typical value, the overall one and how far apart they
        are. It is the model's `profiles_`, and names nothing that the report may not.
    summary : dict
        The figures, as `summary.json` holds them.
    findings : list of str
        The lines of the report's first screen, which the command prints.
    tables : dict of str to DataFrame
        Every table of the report, unrounded.
    schema : Schema
        How each column was understood, with `reasons`.
    model : EmbeddingClustering
        The fitted model, for new rows or, with `per`, for a new log.
    predictor : OccurrenceClassifier, OccurrenceRegressor, OccurrenceCox or None
        It predicts the target of new rows from the selected columns or, if that is better, from
        all. If they were selected on a sample, it is fitted to all columns and to up to ten times
        as many rows. It is saved as `predictor.hetmix`, and is None without a target, or if no
        column predicts it.
    trial : TrialModel or None
        For a randomised trial, it predicts a new person's outcome under each arm from the
        `baseline` columns, and is saved as `trial.hetmix`.
    """

    summary: dict[str, Any]
    schema: Schema
    model: EmbeddingClustering
    predictor: Predictor | None
    trial: TrialModel | None
    _results: Stream[pd.DataFrame]
    _report: Report
    _source: Path | None = None
    _schema_file: Path | None = None

    @cached_property
    def rows(self) -> pd.DataFrame:
        if isinstance(self._results, Whole):
            return self._results.value
        n_rows = self.summary["n_rows"]
        width = self.summary["n_components"] + 4
        check_memory(16 * n_rows * width, f"Results for {n_rows:,} rows", "Use write instead.")
        return pd.concat(self._results.each(), ignore_index=True)

    @property
    def profiles(self) -> pd.DataFrame:
        return self.model.profiles_

    @property
    def findings(self) -> list[str]:
        return [line for section in self._report.sections for line in section.findings]

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        return tables_of(self._report.sections)

    def write(self, folder: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the report, the rows, the summary, the schema, the models and `tables`.

        A trial or a censored time adds `paper/`, with a workbook and figures. All are written, or
        none.

        Parameters
        ----------
        folder : str or path
            A schema file there that was the analysis's own input stays as it is.
        force : bool, default False
            Also replace files that were edited, or that hetmix did not write.
        """
        tables = {f"tables/{name}.csv": table for name, table in self.tables.items()}
        paper = paper_files(self._report.sections)
        optional = {"predictor.hetmix": self.predictor, "trial.hetmix": self.trial}
        models = {name: model for name, model in optional.items() if model is not None}
        outputs = analysis_outputs(
            Path(folder), self._source, self._schema_file, force, [*tables, *paper, *models]
        )
        with outputs.drafts() as paths:
            names = (path.relative_to(folder).as_posix() for path in outputs.paths)
            drafts = dict(zip(names, paths, strict=True))
            write_rows = partial(write_tables, self._results.each(), drafts["rows.csv"])
            # Drawing keeps one core busy. Rows in batches need both, and show their progress.
            with meanwhile(write_rows, worth=isinstance(self._results, Whole)):
                for name, write in paper.items():
                    write(drafts[name])
                drafts["report.html"].write_text(self._report.html(), "utf-8")
            for name, table in tables.items():
                write_tables([table], drafts[name])
            figures = json.dumps(self.summary, indent=2, ensure_ascii=False, allow_nan=False)
            drafts["summary.json"].write_text(figures + "\n", "utf-8")
            for name, model in {"model.hetmix": self.model, **models}.items():
                write_model(model, drafts[name])
            if "schema.json" in drafts:
                self.schema.save(drafts["schema.json"])

    def __repr__(self) -> str:
        rows = self.summary["n_rows"]
        clusters = self.summary["n_clusters"]
        return f"<Analysis of {count(rows, 'row')} in {count(clusters, 'cluster')}>"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and the notebook's apart.
        page = html.escape(self._report.html())
        style = "width: 100%; height: 720px; border: 0"
        return f'<iframe title="hetmix report" sandbox style="{style}" srcdoc="{page}"></iframe>'
