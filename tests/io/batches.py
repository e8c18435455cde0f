"""Read a file in batches, and compare that with reading it whole."""

import pickle
import warnings
from pathlib import Path

import pandas as pd
import pyarrow as pa

from hetmix import HetmixError, Schema, read_table
from hetmix._io.batches.large_table import LargeFile
from hetmix._io.convert.typed_table import as_pandas
from hetmix._io.options import Options
from hetmix._io.read import names_in
from hetmix._schema.schema import as_schema
from tests.io.files import assert_same


def scan(path, schema=None, **options):
    schema = as_schema(schema)
    return LargeFile(path, Options(**options), names_in(schema)).scan(schema)


def frames(large):
    return [frame for part in large.parts for frame in pickle.loads(pickle.dumps(part))()]


def joined(large):
    """The batches end to end, if their offsets and types agree."""
    tables, offset = [], 0
    for frame in frames(large):
        assert (frame.offset, frame.names) == (offset, large.names) and frame.n_rows
        offset += frame.n_rows
        tables.append(
            pa.table([frame.fetch(position) for position in range(len(frame.names))], frame.names)
        )
    assert offset == large.n_rows
    table = as_pandas(pa.concat_tables(tables), {"source": "data"})
    for name in table.select_dtypes("category"):
        if not isinstance(large.sample[name].dtype, pd.CategoricalDtype):
            table[name] = table[name].astype(large.sample[name].dtype)
    return table


def outcome(work, *arguments, **options):
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)
            return work(*arguments, **options)
    except HetmixError as error:
        return str(error)


def assert_agree(path: Path, **options):
    """The same cells, notes and inferred schema as `read_table` gives, or the same error."""
    whole, large = outcome(read_table, path, **options), outcome(scan, path, **options)
    if isinstance(whole, str) or isinstance(large, str):
        assert str(large) == str(whole), (str(large)[:300], str(whole)[:300])
        return large
    assert_same(joined(large), whole)
    assert large.notes == (notes := whole.attrs["hetmix"]["notes"]), (large.notes, notes)
    given = options.get("schema")
    inferred, expected = (outcome(Schema.infer, t, schema=given) for t in (large.sample, whole))
    assert inferred == expected
    return large


def saved(folder, content, name="data"):
    content = "\n".join(content) + "\n" if isinstance(content, list) else content
    (file := folder / name).parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content.encode() if isinstance(content, str) else content)
    return file
