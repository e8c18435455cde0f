import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from hetmix._cli.app import _COMMANDS
from tests.tables import planted

FILES = {"report.html", "rows.csv", "summary.json", "schema.json", "model.hetmix"}
FILES |= {"predictor.hetmix", "tables"}


@pytest.fixture
def visits(hetmix_command):
    table, group = planted(missing=0.02)
    table.assign(outcome=group == 1).to_csv("visits.csv", index=False)


def test_demo(hetmix_command):
    assert "344 rows" in hetmix_command("demo").stdout
    assert {file.name for file in Path("hetmix-demo").iterdir()} == FILES
    assert json.loads(Path("hetmix-demo/summary.json").read_text())["target"]["nmi"] > 0.5


def test_options_reach_the_analysis(hetmix_command, visits):
    options = ("--target", "outcome", "--clusters", 4, "--ignore", "smoker", "--nominal", "size")
    hetmix_command("analyze", "visits.csv", *options, "--out", "a/b")
    summary = json.loads(Path("a/b/summary.json").read_text())
    assert (summary["n_clusters"], summary["target"]["name"]) == (4, "outcome")
    assert (summary["scales"]["smoker"], summary["scales"]["size"]) == ("ignore", "nominal")


def test_the_schema_and_the_model_give_the_same_rows_again(hetmix_command, visits):
    hetmix_command("analyze", "visits.csv", "--target", "outcome", "--out", "out")
    first = pd.read_csv("out/rows.csv")
    hetmix_command("analyze", "visits.csv", "--schema", "out/schema.json", "--out", "out")
    hetmix_command("apply", "out/model.hetmix", "visits.csv", "-o", "again.csv")
    for file in ("out/rows.csv", "again.csv"):
        pd.testing.assert_frame_equal(pd.read_csv(file), first)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.csv"], "absent.csv"),
        (["empty.csv"], "no rows"),
        (["visits.csv", "--target", "outcom"], 'Did you mean "outcome"'),
        (["visits.csv", "--ignore", "nothing"], '"nothing"'),
        (["visits.csv", "--schema", "wrong.json"], '"city"'),
        (["visits.csv", "--clusters", "many"], "--clusters"),
        (["visits.csv", "--clusters", "999"], "999"),
        (["visits.csv", "--seed", "-1"], "seed"),
    ],
)
def test_bad_input_writes_nothing(hetmix_command, visits, arguments, cause):
    Path("empty.csv").write_text("age,city\n")
    Path("wrong.json").write_text('{"ratio": ["city"]}')
    result = hetmix_command("analyze", *arguments, "--out", "out", status=2)
    assert cause in result.stderr and len(result.stderr) < 400
    assert not Path("out").exists()


def test_an_input_is_never_overwritten(hetmix_command, visits):
    before = Path("visits.csv").rename("rows.csv").read_bytes()
    hetmix_command("analyze", "rows.csv", "--out", ".", status=2)
    assert Path("rows.csv").read_bytes() == before


@pytest.mark.parametrize("name", _COMMANDS)
def test_every_command_has_help(hetmix_command, name):
    text = " ".join(hetmix_command(name, "--help").stdout.split())
    assert name == "demo" or f"Example: hetmix {name}" in text


def test_help_imports_nothing_slow():
    slow = "{'numpy', 'pandas', 'pyarrow', 'sklearn', 'numba'}"
    script = f"import sys, hetmix._cli; print({slow} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_a_terminal_shows_progress_and_results_stay_plain(visits):
    pty = pytest.importorskip("pty")
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "hetmix", "analyze", "visits.csv"]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=environment) as run:
        os.close(terminal)
        shown = b""
        try:
            while chunk := os.read(screen, 4096):
                shown += chunk
        except OSError:  # how Linux says that the terminal has closed
            os.close(screen)
        printed = run.stdout.read()
    assert b"Reading visits.csv" in shown
    assert b"240 rows" in printed and b"\x1b" not in printed


def test_help_lists_only_what_a_command_can_use(hetmix_command):
    assert "--horizon" in hetmix_command("analyze", "--help").stdout
    assert "--horizon" not in hetmix_command("encode", "--help").stdout
    Path("t.csv").write_text("a,b\n1.5,x\n2.5,y\n")
    result = hetmix_command("encode", "t.csv", "-o", "out.csv", "--horizon", 5)
    assert "--horizon does nothing in `hetmix encode`" in result.stderr


def test_numeric_undoes_a_guess_of_labels(hetmix_command):
    Path("t.csv").write_text("site\n" + "3\n7\n20\n" * 10)
    assert "nominal" in hetmix_command("schema", "t.csv").stdout
    assert (
        "interval  given by --numeric"
        in hetmix_command("schema", "t.csv", "--numeric", "site").stdout
    )
