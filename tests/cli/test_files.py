"""Commands take any form of file, tell what they guessed, and fail without harm."""

import errno
import json
import re
from pathlib import Path

import pytest

from hetmix._cli.app import app
from hetmix._persist import model_file as _model
from tests.io.files import typed_rows, workbook
from tests.tables import planted

TABLE = planted(60, missing=0.05)[0].round(2)


def test_an_untidy_export_gives_the_clean_files_results_with_notes(hetmix_command):
    TABLE.to_csv("clean.csv", index=False)
    body = TABLE.to_csv(index=False, sep=";", decimal=",").replace("Oslo", "OSLO", 1)
    Path("export.txt").write_bytes(f"Geheime Übersicht\n\n{body}Total;;1;;\n".encode("utf-16"))
    Path("book.xlsx").write_bytes(workbook([["Cover"]], typed_rows(TABLE)))
    for name in ("clean.csv", "book.xlsx", "export.txt"):
        result = hetmix_command("analyze", name, "--clusters", 3, "--out", name + "-out")
        assert (
            Path(name + "-out/rows.csv").read_text() == Path("clean.csv-out/rows.csv").read_text()
        )
    summary, report = (
        Path("export.txt-out", n).read_text() for n in ("summary.json", "report.html")
    )
    for told in (" ".join(json.loads(summary)["notes"]), report, result.stderr):
        assert all(word in told for word in ("Lines 1-2", "Line 64", "stray spelling"))
        assert not any(word in told for word in ("Geheime", "OSLO"))


def test_every_command_that_reads_a_file_has_the_reading_options(hetmix_command):
    for command in app.registered_commands:
        text = hetmix_command(command.name, "--help").stdout
        assert command.name == "demo" or all(flag in text for flag in ("--sheet", "--format"))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (None, [], "No such file"),
        ("", [], "is empty"),
        ("a,b\n", [], "no rows"),
        ("a,b\n1,x\n", [], "one row"),
        ("a,b\n1,x\n2,y\n", ["--target", "c"], 'no column "c"'),
        ("a,b\n1,x\n2,y\n", ["--schema", "s.json"], 'line 2, column "b": "x" is not a number'),
        ("a,b\n1,x\n2\n3,z\n", [], "line 3: 1 cell"),
        ("a,b\n1,x\ninf,y\n", [], "line 3.*infinite"),
    ],
)
def test_bad_input_gives_a_short_message_and_no_output(hetmix_command, content, options, message):
    Path("s.json").write_text('{"ratio": ["b"]}')
    if content is not None:
        Path("t.csv").write_text(content)
    before = set(Path().iterdir())
    stderr = hetmix_command("analyze", "t.csv", *options, status=2).stderr
    assert re.search(message, stderr)
    assert stderr.startswith("error: ") and len(stderr) < 300
    assert set(Path().iterdir()) == before


def test_a_full_disk_leaves_the_earlier_results_whole(hetmix_command, monkeypatch):
    def fill_the_disk(path, *_):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    TABLE.to_csv("t.csv", index=False)
    arguments = ["embed", "t.csv", "-o", "rows.csv", "--save", "m.hetmix"]
    hetmix_command(*arguments)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    monkeypatch.setattr(_model, "write_archive", fill_the_disk)
    stderr = hetmix_command(*arguments, "--components", 1, status=2).stderr
    assert "m.hetmix: No space left" in stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_no_output_goes_over_an_input(hetmix_command):
    TABLE.to_csv("rows.csv", index=False)
    for arguments in (["embed", "-o", "rows.csv"], ["analyze", "--out", "."]):
        assert "is an input" in hetmix_command(*arguments, "rows.csv", status=2).stderr
    assert Path("rows.csv").read_text() == TABLE.to_csv(index=False)
