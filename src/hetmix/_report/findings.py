"""The words for each kind of `Finding`."""

from hetmix._checks import Finding
from hetmix._schema import Schema
from hetmix._utils import count, listing, quote

# Each may use the finding's figures by name, and the fields that `in_words` adds.
_WORDS = {
    # Why a column is left out.
    "filled by outcome": "whether it is filled in gives {target} away",
    "zero by outcome": "whether it is above zero gives {target} away",
    "restates outcome": "it restates {target}",
    "term of outcome": "together with {others}, it works out to {target} exactly",
    "dated by outcome": "the days between it and {others} give {target} away",
    "time of follow-up": "it looks like the time of follow-up, which {target} ends; see --event",
    "moved by treatment": "it differs between the arms of {treatment}",
    # Warnings on the columns and the clusters.
    "mostly missing": "More than half of the values are missing in {columns}. Whether a value is "
    "there can count in a prediction, but does not shape the clusters.",
    "unstable clusters": "{clusters} changed much when the rows were resampled, and may not come "
    "back in new data. Try fewer clusters.",
    "no selection": "No columns are selected. {error}",
    "counted in a sample": "Warnings on the target or the treatment count a sample of {rows}.",
    # Warnings on the prediction.
    "few events": "{target} is not predicted: that takes {minimum} events.",
    "few rows": "{target} is not predicted: that takes {minimum} rows and two common values.",
    "many classes": "{target} is not predicted here, as it has over {maximum} classes. Use train.",
    "rare classes": "Classes of {target} that fewer than {minimum} people have are left out of the "
    "prediction: {rows}.",
    "no prediction": "{target} is not predicted. {error}",
    "no better than chance": "The columns predict {target} no better than chance.",
    "barely predicted": "The selected columns go with {target}, but barely predict it.",
    "telling word": "One word in column {columns} tells {target}. If the text was written "
    "afterwards, leave it out with --ignore.",
    "telling blanks": "Rows in which {columns} is blank nearly all have one value of {target}. "
    "If it was left blank because of that, leave it out with --ignore.",
    "strong alone": "Column {columns} alone predicts {target} with {metric} {score:.2f}. If it is "
    "known only afterwards, leave it out with --ignore.",
    # Warnings on a trial.
    "unbalanced arms": "The arms differ in {columns} more than random assignment would give. If "
    "that was measured after the treatment, list it under --post-treatment. If it was measured "
    "before, the assignment was not random: pass --observational, and name it with --baseline.",
    "subgroups without treatment": "Subgroups compare a treatment's effect, but no treatment is "
    "named.",
    "treatment without target": "The treatment's effect is not estimated. No target is named.",
    "no effect estimate": "The treatment's effect is not estimated. {error}",
    "no secondary outcome": "The effect on {columns} is not estimated. {error}",
    "copies in a trial": "Many rows are copies of others, so the trial is taken to have "
    "{n_people:,} people. If each row is another person, add a column of identifiers.",
    "small arm": "The treatment's effect is not estimated. The arm {arm} has the outcomes of fewer "
    "than {minimum} people, which a report does not show. TrialModel gives the estimate.",
    "personal subgroups": "{columns} may name people, so the report shows no subgroups of it.",
}


def in_words(finding: Finding, schema: Schema) -> str:
    """A warning's sentences, or the clause that says why a column is left out."""
    figures = finding.figures
    clusters = figures.get("clusters", ())
    fields = {
        "target": quote(schema.target),
        "treatment": quote(schema.treatment),
        "columns": listing(finding.columns),
        "others": listing(finding.columns[1:]),
        "rows": count(figures.get("n_rows", 0), "row"),
        "arm": quote(figures.get("arm")),
        "clusters": f"{count(len(clusters), 'cluster')} ({', '.join(map(str, clusters))})",
    }
    return _WORDS[finding.code].format_map({**figures, **fields})
