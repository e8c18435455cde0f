"""Scales inferred without a schema

Each public table, and each table of the suites, is cut to its first 3,000 rows and inferred with
nothing but the names of its target, event and treatment. Every feature column of its schema file
is then compared by kind: numeric (interval, ratio), categorical (nominal, ordinal), text or image.
The schema files are model-labelled. *Strict* needs the same kind. *Allowing ordinal* also accepts
a column of at most ten whole numbers taken as ordinal, and an ordinal of numbers taken as
numeric. A feature that is left out, taken as the group, or refused with a question is wrong under
both. The rules were chosen with these tables at hand, so expect less on others.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

import hetmix
from benchmarks._data import FOLDER
from benchmarks._page import table
from hetmix._parse import BadCells
from hetmix._schema import column_rules
from hetmix._schema.groups import rules as group_rules
from hetmix._schema.keys import KEYS
from hetmix._schema.queries import held_out, scales_of

PEERS = ()
_MAX_ROWS = 3000
_KINDS = {"interval": "numeric", "ratio": "numeric", "nominal": "labels", "ordinal": "labels"}
_RULE_LISTS = {
    "whole numbers": (column_rules, "WHOLE_NUMBER_RULES"),
    "labels": (column_rules, "LABEL_RULES"),
    "group": (group_rules, "GROUP_RULES"),
}
# Why a rule stays although removing it costs no accuracy here.
_FOR_PEOPLE = "identifier_name row_number saved_index telephone_name personal_number personal_label"
_FOR_PEOPLE += " contact_name unique_labels too_many_labels person"
_DOCUMENTED = "clinical_number clinical_label code_name ordered_labels title_name panel"
_DOCUMENTED += " randomised_cluster measurement constant_target place_or_kind similar_rows"
_KEPT_FOR = dict.fromkeys(_FOR_PEOPLE.split(), "people")
_KEPT_FOR |= dict.fromkeys(_DOCUMENTED.split(), "documented")

_ON_RULES = """## Each rule

Whole numbers, labels and candidates for the group each go through a list of rules, in this order,
and the first rule that applies decides. *Decides* counts those columns, features or not. The last
figures are the change in the number of right features when that rule alone is removed, so a
negative one means that the rule helps.

A rule whose removal costs nothing stays only for the reason in the last column: it keeps *people*'s
names, contacts and identifiers out of models and reports, or it gives a *documented* behaviour
that a test checks. These tables hold little personal data, so they hardly exercise such rules. No
schema file names a group, so finding one can only count against a rule here, and nominal and
ordinal are one kind, so finding an order counts for nothing."""


@dataclass(frozen=True)
class _Labelled:
    """A table, the roles that inference is told, and the model-labelled scale of each feature."""

    source: str
    name: str
    data: pd.DataFrame
    roles: dict[str, object]
    features: dict[str, str]

    def inferred(self) -> dict[str, str]:
        return scales_of(hetmix.Schema.infer(self.data, schema=self.roles))

    def errors(self, inferred: dict[str, str]) -> tuple[list[str], list[str]]:
        """The features of the wrong kind: strictly, and allowing ordinal."""
        strict = [c for c, scale in self.features.items() if _kind(inferred.get(c)) != _kind(scale)]
        return strict, [c for c in strict if not self._may_be_either(c, inferred.get(c))]

    def _may_be_either(self, column: str, inferred: str | None) -> bool:
        if self.data[column].dtype.kind not in "if":
            return False
        if inferred == "ordinal":
            return self.data[column].nunique() <= 10
        return self.features[column] == "ordinal" and _kind(inferred) == "numeric"


def _kind(scale: str | None) -> str | None:
    return _KINDS.get(scale, scale)


def _read(schema_file: Path) -> _Labelled:
    name = schema_file.name.removesuffix(".schema.json")
    keys = json.loads(schema_file.read_text("utf-8"))
    labelled = hetmix.Schema(**{key: keys[key] for key in KEYS if key in keys})
    file = next(schema_file.parent.glob(f"{name}.csv*"))
    told = ("target", "task", "event", "positive_class", "treatment")
    roles = {key: keys[key] for key in told if key in keys}
    try:
        data = hetmix.read_table(file)
    except BadCells as error:  # the reader asks what a column is, which counts as wrong
        roles["ignore"] = [error.column]
        data = hetmix.read_table(file, schema={"ignore": [error.column]})
    unused = held_out(labelled) | {labelled.treatment}
    features = {c: scale for c, scale in scales_of(labelled).items() if c not in unused}
    source = "public tables" if schema_file.parent == FOLDER else f"{schema_file.parent.name} suite"
    return _Labelled(source, name, data.head(_MAX_ROWS), roles, features)


def _recording(rule: Callable, decided: set[str]) -> Callable:
    """The rule, changed to add the name of each column that it decides to `decided`."""

    def recording(subject: Any) -> Any:
        result = rule(subject)
        if result is not None:
            decided.add(getattr(subject, "units", subject).name)
        return result

    return recording


def run() -> Iterator[str]:
    files = sorted(FOLDER.glob("*.schema.json"))
    files += sorted(FOLDER.parent.glob("suite/*/*.schema.json"))
    if not files:
        raise SystemExit(f"No tables are in {FOLDER}. Set HETMIX_DATA to the tables' folder.")
    lists = {title: getattr(*place) for title, place in _RULE_LISTS.items()}
    # By rule: the columns decided, and the changes in the two counts of right features.
    effects = {(title, rule): np.zeros(3, int) for title, rules in lists.items() for rule in rules}
    # By source: the tables, the features, and the two counts of errors.
    totals: dict[str, np.ndarray] = {}
    mistakes = []
    for labelled in map(_read, files):
        decided: dict[tuple[str, Callable], set[str]] = {key: set() for key in effects}
        with ExitStack() as stack:
            for title, rules in lists.items():
                recording = [_recording(rule, decided[title, rule]) for rule in rules]
                stack.enter_context(patch.object(*_RULE_LISTS[title], recording))
            inferred = labelled.inferred()
        strict, wrong = labelled.errors(inferred)
        counts = np.array([1, len(labelled.features), len(strict), len(wrong)])
        totals[labelled.source] = totals.get(labelled.source, 0) + counts
        if wrong:
            listed = ", ".join(f"`{c}` as {inferred.get(c, 'left out')}" for c in wrong[:5])
            listed += ", ..." if len(wrong) > 5 else ""
            mistakes.append([labelled.name, len(labelled.features), len(wrong), listed])
        for (title, rule), columns in decided.items():
            if not columns:  # removing the rule changes nothing in this table
                continue
            rest = [other for other in lists[title] if other is not rule]
            with patch.object(*_RULE_LISTS[title], rest):
                errors_without = labelled.errors(labelled.inferred())
            changes = counts[2:] - [len(errors) for errors in errors_without]
            effects[title, rule] += [len(columns), *changes]

    totals["all"] = sum(totals.values())
    rows = [
        [source, n_tables, f"{n_features:,}", *(1 - n / n_features for n in n_errors)]
        for source, (n_tables, n_features, *n_errors) in totals.items()
    ]
    yield table(["source", "tables", "features", "strict", "allowing ordinal"], rows)

    yield _ON_RULES
    rows = []
    for (title, rule), (n_decided, *changes) in effects.items():
        name = rule.__name__.lstrip("_")
        signed = [f"{change:+d}" if change else "0" for change in changes]
        kept_for = _KEPT_FOR.get(name, "") if min(changes) >= 0 else ""
        rows.append([title, f"`{name}`", n_decided, *signed, kept_for])
    without = ["without it: strict", "without it: allowing ordinal"]
    yield table(["list", "rule", "decides", *without, "kept for"], rows)

    yield "## Wrong features, allowing ordinal"
    yield table(["table", "features", "wrong", "which"], mistakes)
