"""Scales inferred without a schema

Each public table is read and inferred with nothing but its target's name. Every feature column
of its schema file, which is model-labelled, is then compared by kind: numeric (interval, ratio)
or categorical (nominal, ordinal). *Strict* needs the same kind. *Allowing ordinal* also accepts
a column of at most ten whole numbers taken as ordinal, and an ordinal of numbers taken as
numeric. A feature that is ignored is wrong under both. The rules were written with these tables
at hand, so expect less on others.
"""

from collections.abc import Iterator

import hetmix
from benchmarks._data import ALL, paths
from benchmarks._page import table
from hetmix._schema.queries import held_out, scales_of

PEERS = ()
_KINDS = {"interval": "numeric", "ratio": "numeric", "nominal": "labels", "ordinal": "labels"}


def run() -> Iterator[str]:
    rows = []
    for name in ALL:
        file, schema_file = paths(name)
        labelled, data = hetmix.Schema.load(schema_file), hetmix.read_table(file)
        found = scales_of(hetmix.Schema.infer(data, target=labelled.target))
        unused = held_out(labelled)
        features = {c: scale for c, scale in scales_of(labelled).items() if c not in unused}
        differ = [c for c in features if _KINDS.get(found.get(c, "")) != _KINDS[features[c]]]
        wrong = [
            column
            for column in differ
            if data[column].dtype.kind not in "if"
            or not (
                (found.get(column) == "ordinal" and data[column].nunique() <= 10)
                or (features[column] == "ordinal" and found.get(column) in ("interval", "ratio"))
            )
        ]
        shares = [1 - len(columns) / len(features) for columns in (differ, wrong)]
        missed = ", ".join(f"`{c}` as {found.get(c, 'ignored')}" for c in wrong)
        rows.append([name, len(features), *shares, missed])
    yield table(["table", "features", "strict", "allowing ordinal", "wrong"], rows)
