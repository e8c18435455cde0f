"""The files that the main job writes, which are checked before its slow imports and its work."""

from collections.abc import Iterable
from pathlib import Path

from hetmix._utils import Outputs, is_same_file

FILES = ("report.html", "rows.csv", "summary.json", "schema.json", "model.hetmix")
# `force` removes these tables even if edited. Any other is removed only as hetmix wrote it.
_TABLES = (
    *("baseline", "calibration", "clusters", "columns", "edges", "effect_by_third", "effects"),
    *("lost_outcomes", "outcomes", "periods", "profiles", "score_by_count", "selection"),
    *("subgroups", "survival", "survival_curves", "target_by_cluster", "thresholds"),
    *("treatment_effects", "unusual_rows"),
)
_OPTIONAL = (
    "predictor.hetmix",
    "trial.hetmix",
    "paper/methods.txt",
    "paper/tables.xlsx",
    "tables/*.csv",
    *(f"tables/{name}.csv" for name in _TABLES),
    *(
        f"paper/{name}{number}.{ending}"
        for name in ("flow", "forest", "overlap", "survival_curves", "visits")
        for number in ("", "_[0-9]")
        for ending in ("pdf", "svg")
    ),
)


def analysis_outputs(
    folder: Path,
    source: Path | None,
    schema_file: Path | None,
    force: bool,
    more: Iterable[str] = (),
) -> Outputs:
    """Passing back the schema of an earlier run in the same folder is the intended way to work."""
    is_own = schema_file is not None and is_same_file(schema_file, folder / "schema.json")
    paths = [folder / name for name in (*FILES, *more) if name != "schema.json" or not is_own]
    inputs = [path for path in (source, schema_file) if path is not None]
    return Outputs(paths, inputs, force, folder=folder, optional=_OPTIONAL)
