"""A tiny file that stands for gigabytes gets its table or a refusal, in little time and memory."""

import gzip
import io
import json
import struct
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather as feather
import pyarrow.parquet as pq
import pyreadstat
import pytest

from tests.io.files import workbook
from tests.io.test_exports import open_cell, open_document
from tests.io.test_packages import r, rds

# The caps on memory and time stop a runaway. The peak that it reports is what is tested.
READER = """
import json, resource, sys
from pathlib import Path
resource.setrlimit(resource.RLIMIT_DATA, (4 << 30, 4 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
import hetmix
from hetmix._io import Options, open_file

found = {}
for path in Path(sys.argv[1]).iterdir():
    try:
        table, _ = open_file(path, Options(), (), lambda names: hetmix.Schema())
        hetmix.Schema.infer(table.sample)
        found[path.name] = f"{table.n_rows} rows"
    except hetmix.HetmixError as error:
        found[path.name] = str(error)
peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
print(json.dumps([found, 1000 * int(peak)]))
"""


def with_parts(content, changes):
    with zipfile.ZipFile(io.BytesIO(content)) as old:
        parts = {name: old.read(name).decode() for name in old.namelist()}
    with zipfile.ZipFile(new := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in parts.items():
            for before, after in changes.items():
                text = text.replace(before, after)
            archive.writestr(name, text)
    return new.getvalue()


def write_bombs(folder):
    """Write the files, and give what reading each must say."""
    codes = pa.array(np.arange(40_000, dtype=np.int32) % 2)
    long = pa.DictionaryArray.from_arrays(codes, ["a" * 500_000, "b" * 500_000])
    pq.write_table(pa.table({"a": long}), folder / "coded", compression="zstd", store_schema=False)
    lists = pa.ListArray.from_arrays(np.arange(40_001, dtype=np.int32), long)
    pq.write_table(
        pa.table({"a": lists}), folder / "listed", compression="zstd", store_schema=False
    )
    zeros = pa.table({"a": pa.chunked_array([pa.array(np.zeros(10**6))] * 25)})
    feather.write_feather(zeros, folder / "feather", compression="zstd", chunksize=10**6)
    pq.write_table(pa.table({"a": pa.nulls(2 * 10**8)}), folder / "empty", row_group_size=10**8)
    sheet = workbook([["a", "b"], *[[1, 2]] * 19, [7]])
    far = {'r="A21"': 'r="CV999999"', 'r="21"': 'r="999999"'}
    pyreadstat.write_sav(pd.DataFrame({"a": [1.0]}), folder / "rows", compress=True)
    spss = (folder / "rows").read_bytes()
    spss = spss[:80] + struct.pack("<i", 10**8) + spss[84:]
    repeated = 'table:number-columns-repeated="1000"'
    pair = struct.pack(">3i", 2, 1, 9)
    kind = pair + struct.pack(">i", 14) + b"compact_intseq" + struct.pack(">i", 254)
    huge_range = struct.pack(">i", 238) + kind + r([2e9, 1.0, 1.0]) + struct.pack(">i", 254)
    attributes = "".join(f"@attribute a{n} real\n" for n in range(5000))
    contents = {
        "stray": with_parts(sheet, far),
        "repeats": open_document(
            f'<table:table-row table:number-rows-repeated="90000">{open_cell("x", repeated)}'
            "</table:table-row>"
        ),
        "keys": "".join(f'{{"k{n}": 1}}\n' for n in range(17_000)).encode(),
        "sparse": ("@relation r\n" + attributes + "@data\n" + "{}\n" * 50_000).encode(),
        "blank": (",".join(map("c{}".format, range(5000))) + "\n" * 100_000 + "1," * 5000).encode(),
        "zeros": gzip.compress(b"a,b\n" + b"0,0\n" * 10**7, 6),
        "rows": spss,
        "range": rds({"a": huge_range}, [None, -2 * 10**9]),
    }
    for name, content in contents.items():
        (folder / name).write_bytes(content)
    refused = dict.fromkeys([*contents, "listed", "feather", "empty"], "the limit is")
    return refused | {"coded": "40000 rows"}


@pytest.mark.skipif(sys.platform != "linux", reason="it reads its peak memory from /proc")
def test_tiny_files_that_stand_for_gigabytes(tmp_path):
    expected = write_bombs(tmp_path)
    assert max(path.stat().st_size for path in tmp_path.iterdir()) < 400_000
    messages, peak = json.loads(subprocess.check_output([sys.executable, "-c", READER, tmp_path]))
    assert {
        name: message for name, message in messages.items() if expected[name] not in message
    } == {}
    assert peak < 10**9
