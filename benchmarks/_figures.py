"""The figures page and the README's, from the pages. Run `python -m benchmarks._figures`."""

import re
from collections import defaultdict
from collections.abc import Iterator

from benchmarks._page import PAGES, ROOT, table

DURATION = "All benchmarks together take about five hours on two cores."

# {row|column} is the first cell on the benchmark's page that is in a column of that name, and in a
# row with that text.
HEADLINES = {
    "analyze_speed": "Adult in {adult|seconds} s; 650 columns in {mfeat|seconds} s",
    "floors": "Gower distances take {Gower|times the floor} times their floor, and `analyze` "
    "{`analyze`|times the floor} times",
    "large_tables": "30 million rows clustered in {30,000,000|seconds} s and "
    "{30,000,000|peak GB} GB",
    "aggregation": "Ten million rows in {memory|ratio} times polars' CPU time, or {Parquet|ratio} "
    "times from Parquet in {Parquet|hetmix, MB} MB",
    "dask_scaling": "Two workers are {400,000|speed-up} times as fast as one",
    "reading_speed": "A million rows in {1,000,000|hetmix (s)} s; "
    "pyarrow {1,000,000|pyarrow (s)} s",
    "encoder_speed": "A million rows one-hot in {one-hot|hetmix (s)} s; "
    "scikit-learn {one-hot|peer (s)} s",
    "embedding_speed": "A million rows in {hetmix|seconds} s; prince {prince|seconds} s",
    "distance_speed": "5,000 rows in {hetmix|seconds} s; gower {gower|seconds} s",
    "cluster_speed": "k-prototypes on 10,000 rows in {kmodes|hetmix's seconds} s; "
    "kmodes {kmodes|peer's seconds} s",
    "selection_speed": "A group lasso path in {from coordinates|seconds} s, or "
    "{from a frame|seconds} s from a frame; adelie {adelie|seconds} s",
    "fuzzy_speed": "`entropy` is {`entropy`|times as fast as FRFS} times as fast as FRFS, and "
    "`mutual_information` {mutual|times as fast as FRFS} times",
    "default_errors": "A trial's 95% interval holds the effect in {none|interval holds it} of "
    "runs; a column is selected for a random outcome of repeated visits in "
    "{visits|any column selected}",
    "command_speed": "`apply` takes {`apply`|times the floor} times as long as copying its file, "
    "and `train` {`train`|times the floor}; one row takes {adult|hetmix, ms} ms, and CatBoost "
    "{adult|CatBoost, ms} ms",
    "evaluation_coverage": "With 100 rows, the interval of a ROC-AUC covers in "
    "{`roc_auc`|100 rows} of runs",
    "dependent_rows": "On later rows the mean score is {mean|later rows}, and LightGBM's "
    "{mean|LightGBM}; copied noise has a column selected in {copied noise|any column selected} of "
    "runs",
    "missing_codes": "A true value is removed in {removed|tables in which a value is true} of "
    "2,300 tables, and doubted in {doubtful|tables in which a value is true}",
    "inference": "Of {all|features} features in {all|tables} tables, {all|strict} are of the "
    "right kind",
    "encoders": "On 2,000 levels, ROC-AUC {out_of_fold|linear} with target encoding; "
    "scikit-learn's {scikit-learn|linear}",
    "graph_recovery": "Edge AUC {plain|`MarkovGraph()`} on 5,000 rows and "
    "{plain | 500|`MarkovGraph()`} on 500; mutual information {plain|mutual information} and "
    "{plain | 500|mutual information}",
    "cluster_quality": "Mean AMI {mean|hetmix}; one-hot + k-means {mean|one-hot + k-means}",
    "cluster_recovery": "ARI {2 to 8 classes|ARI} on planted classes; clusters are claimed for one "
    "cloud in {one correlated cloud|result} of runs",
    "mixture_speed": "Latent classes on 100,000 rows in {the default|seconds} s; "
    "StepMix {StepMix|seconds} s",
    "cluster_cost": "On Adult, k-prototypes costs at most {adult|greatest ratio} times "
    "what kmodes does",
    "slides": "NMI on Adult {adult|default, k = 2} by default, and {adult|their protocol} by "
    "their protocol; published {adult|published}",
    "selection_quality": "Mean score {mean|`StructureSelector`}; "
    "LightGBM's gain {mean|LightGBM gain}",
    "selectors": "Mean score {`StructureSelector`|mean} for the default and "
    "{fuzzy `entropy`|mean} for fuzzy `entropy`; mutual information {(peer)|mean}",
    "mfeat": "NMI {MVFS|mean NMI} with 50 columns by MVFS; {all 649|mean NMI} with all",
    "prediction_quality": "Median error against CatBoost's {ensemble|median} for the ensemble, "
    "which wins {ensemble|wins}, and {additive|median} for the additive model",
    "outcomes": "Poisson deviance {hetmix|Poisson deviance} on motor claims; LightGBM "
    "{LightGBM|Poisson deviance}",
    "imputation_quality": "Mean error {all|`ChainedImputer`} for `ChainedImputer` and "
    "{all|`TableDiffusion`} for `TableDiffusion`; missForest {all|missForest}. Pooled 95% "
    "intervals cover in {pooled|covers} of runs",
    "synthesis_quality": "Detection {mean|detection}, lost score {mean|lost} and nearer "
    "{mean|nearer}; CART {mean|CART: detection}, {mean|CART: lost} and {mean|CART: nearer}",
    "small_tables": "Imputation error {mean|error}, missForest {mean|missForest: error}. Detection "
    "{mean|detection}, CART {mean|CART: detection}",
    "imputed_visits": "RMSE {with the group|RMSE} with the group, {without|RMSE} without. Pooled "
    "95% intervals cover in {pooled|covers} of runs",
    "diffusion_embedding": "With 50 labels, ROC-AUC {mean|embedding} from the embedding and "
    "{mean|columns} from the columns",
    "network_quality": "Mean score {all|HetMLP}; CatBoost {all|CatBoost}",
    "transformer_quality": "ROC-AUC {FTTransformer|ROC-AUC} for the FT-Transformer; "
    "CatBoost {FTTransformer|CatBoost}",
    "selection_errors": "With columns correlated at 0.9, a share of {rho 0.9|false} of the "
    "selection is false",
    "survey": "PR-AUC {HetMLP, 8 bins|PR-AUC} for the survey's HetMLP on bins; "
    "CatBoost {CatBoost|PR-AUC}",
    "survival_quality": "Mean concordance {mean|`OccurrenceCox`}, against a random survival "
    "forest's {mean|forest}; {100,000|times as fast} times as fast as lifelines",
    "trial_coverage": "With 20 rows an arm, the risk ratio's interval covers in "
    "{20 rows|risk ratio} of runs, and the hazard ratio's in {20 rows|hazard ratio}",
    "regression_coverage": "With 10 groups, a rate ratio's interval covers in {count|10 groups} of "
    "runs; with 40 patients, a cumulative incidence's in {cumulative incidence|40 patients}",
    "text_and_images": "Score {clothing_reviews | hetmix|score} on reviews and "
    "{employee_salaries | hetmix|score} on job titles; skrub {clothing_reviews | skrub|score} and "
    "{employee_salaries | skrub|score}",
    "trial_designs": "With 20 rows an arm, the adjusted rate ratio's interval covers in "
    "{20 rows|adjusted rate ratio} of runs; a cohort's in {outcome|cohort's mean difference} if "
    "the "
    "outcome's model is wrong",
    "trial_quality": "With no real effect, one is found in {none|effect found} of {none|runs} runs",
}

# The README's lines: a page, the work, and the figures of hetmix and of a peer. {one>other} and
# {one<other} count the tables on which a column is higher, or lower, than another.
README_LINES = [
    (
        "prediction_quality",
        "Predicting by the ensemble, error against CatBoost's",
        "Median {ensemble|median}, worst {ensemble|worst}; wins {ensemble|wins}",
        "LightGBM: median {LightGBM|median}",
    ),
    (
        "prediction_quality",
        "The same by the readable model",
        "Median {additive|median}, worst {additive|worst}; wins {additive|wins}",
        "",
    ),
    (
        "dependent_rows",
        "Predicting later rows, median score",
        "{median|later rows}; wins {later rows>LightGBM}",
        "LightGBM: {median|LightGBM}",
    ),
    (
        "cluster_quality",
        "Clustering as in `analyze`, median AMI",
        "{median|hetmix}; wins {hetmix wins|one-hot + k-means}, loses "
        "{hetmix loses|one-hot + k-means}",
        "One-hot + k-means: {median|one-hot + k-means}",
    ),
    (
        "selection_quality",
        "Five selected columns, mean score",
        "{mean|`StructureSelector`}; wins {`StructureSelector`>LightGBM gain}",
        "LightGBM's gain: {mean|LightGBM gain}",
    ),
    (
        "survival_quality",
        "Survival, mean concordance",
        "{mean|`OccurrenceCox`}; wins {`OccurrenceCox`>forest}",
        "Random survival forest: {mean|forest}",
    ),
    (
        "small_tables",
        "Imputation, median error",
        "{median|error}; wins {error<missForest: error}",
        "missForest: {median|missForest: error}",
    ),
    (
        "small_tables",
        "Synthesis, median detection (0.5 is best)",
        "{median|detection}; wins {detection<CART: detection}",
        "CART: {median|CART: detection}",
    ),
    (
        "command_speed",
        "Commands on a million rows, against copying the file",
        "`apply` {`apply`|times the floor} times as long, `analyze` {`analyze`|times the floor}",
        "",
    ),
    (
        "embedding_speed",
        "Embedding a million rows",
        "{hetmix|seconds} s",
        "prince: {prince|seconds} s",
    ),
    (
        "cluster_speed",
        "k-prototypes on 10,000 rows",
        "{kmodes|hetmix's seconds} s",
        "kmodes: {kmodes|peer's seconds} s",
    ),
    (
        "large_tables",
        "Clustering 30 million rows from a file",
        "{30,000,000|seconds} s, in {30,000,000|peak GB} GB",
        "",
    ),
]

_METHOD = f"""\
`make bench` runs every benchmark and rewrites its page and this one; `make bench NAME=floors` runs
one. {DURATION} Run nothing else meanwhile.

- Each benchmark runs in a process of its own. If one fails, as it does without a peer or a table,
  the rest go on, its page stays as it was, and the command ends with an error that lists it.
- Unless a page says otherwise, peers run on the same machine in the same run. Each page ends with
  their versions.
- Unless a page says otherwise, a time is wall time with all cores allowed and kernels compiled,
  and the least of a few runs where the work is short.
- The machine is a virtual one on shared hardware. A time, a peer's too, can differ by a factor of
  two between runs, so a ratio is good to its first digit at best.
- The public tables are read from the folder that `HETMIX_DATA` names. hetmix's defaults were chosen
  partly on them, so expect smaller margins on others. The made-up tables have fixed seeds."""


def page() -> str:
    pages = {name: PAGES / f"{name}.md" for name in HEADLINES}
    texts = {name: file.read_text("utf-8") for name, file in pages.items() if file.exists()}
    lines, machines = [], defaultdict(list)
    for name, text in texts.items():
        title = text.splitlines()[0].removeprefix("# ")
        lines.append([f"[{name}]({name}.md)", title, _headline(name, text)])
        machines[re.findall(r"^(?:Written|Measured) by .*? on (.*?), numpy", text, re.M)[0]].append(
            name
        )
    usual = max(machines, key=lambda machine: len(machines[machine]))
    others = [f"For {', '.join(v)}: {k}." for k, v in machines.items() if k != usual]
    parts = [
        "# Benchmarks",
        "These figures are read off the linked pages, which give each method, and the losses too.",
        table(["benchmark", "what it measures", "headline"], lines),
        "## Hardware",
        " ".join([f"{usual}.", *others]),
        "## Method",
        _METHOD,
    ]
    return "\n\n".join(parts) + "\n"


def readme() -> str:
    """The README, with the pages' figures in its table."""
    lines = []
    for name, work, *patterns in README_LINES:
        text = (PAGES / f"{name}.md").read_text("utf-8")
        figures = [_filled(pattern, name, text) for pattern in patterns]
        lines.append([f"[{work}](docs/benchmarks/{name}.md)", *figures])
    written = table(["Work", "hetmix", "Peer"], lines).strip() + "\n"
    old = (ROOT / "README.md").read_text("utf-8")
    return re.sub(r"^\| Work \|.*\n(?:\|.*\n)+", lambda _: written, old, flags=re.M)


def write() -> None:
    (PAGES / "README.md").write_text(page(), encoding="utf-8")
    if (ROOT / "README.md").exists():
        (ROOT / "README.md").write_text(readme(), encoding="utf-8")


def _headline(name: str, text: str) -> str:
    return _filled(HEADLINES[name], name, text)


def _filled(pattern: str, name: str, text: str) -> str:
    """The pattern with the figures from the `text` of a benchmark's page."""

    def figure(place: re.Match[str]) -> str:
        result = (_cell if "|" in place[1] else _wins)(place[1], text)
        if result is None:
            raise SystemExit(f"{name}.md has no cell {place[0]}. Correct it in {__file__}.")
        return result

    return re.sub(r"\{(.*?)\}", figure, pattern)


def _tables(text: str) -> Iterator[tuple[list[str], list[list[str]]]]:
    """The header and the other lines of each table on a page."""
    for lines in re.findall(r"(?:^\|.*\n)+", text, re.M):
        header, _, *body = (line[2:-2].split(" | ") for line in lines.splitlines())
        yield header, body


def _cell(place: str, text: str) -> str | None:
    row, _, column = place.rpartition("|")
    for header, body in _tables(text):
        for cells in body:
            if column in header and row in " | ".join(cells):
                return cells[header.index(column)].strip("*")
    return None


def _wins(comparison: str, text: str) -> str | None:
    first, sign, second = re.split("([<>])", comparison)
    higher, lower = (first, second) if sign == ">" else (second, first)
    for header, body in _tables(text):
        if higher in header and lower in header:
            lines = [
                dict(zip(header, cells, strict=True))
                for cells in body
                if cells[0].strip("*") not in ("mean", "median", "all")
            ]
            n_wins = sum(float(line[higher]) > float(line[lower]) for line in lines)
            return f"{n_wins} of {len(lines)}"
    return None


if __name__ == "__main__":
    write()
