"""A run replaces only what hetmix wrote and nobody has edited, and leaves one whole result."""

import json
import signal
import threading
from pathlib import Path

import pytest

import hetmix
from hetmix import HetmixError, HetmixWarning
from hetmix._analysis.output_folder import FILES
from hetmix._utils import Outputs
from hetmix._utils.atomic import replacing_all
from tests.tables import planted

pytestmark = [
    pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning"),
    pytest.mark.usefixtures("without_figures"),
]
TABLE = planted(60)[0]


@pytest.fixture
def run(hetmix_command):
    TABLE.to_csv("t.csv", index=False)
    return hetmix_command


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", FILES)
def test_an_edited_result_is_refused_before_the_work(run, name, monkeypatch):
    for _ in range(2):
        run("analyze", "t.csv", "-o", "out")
    Path("out", name).write_bytes(Path("out", name).read_bytes() + b"\n")
    before = contents()
    with monkeypatch.context() as patch:
        patch.setattr(hetmix.Schema, "infer", None)
        error = run("analyze", "t.csv", "-o", "out", status=2).stderr
    assert f"{name} was edited" in error and "--force" in error and contents() == before
    run("analyze", "t.csv", "-o", "out", "--force")
    assert (
        sorted(path.name for path in Path("out").iterdir()) == sorted([*FILES, "tables"])
        and contents() != before
    )


def test_nothing_of_an_earlier_result_stays_but_what_the_user_changed(tmp_path):
    table, group = planted()
    hetmix.analyze(table.assign(y=group == 1), target="y").write(tmp_path)
    mine = [tmp_path / "tables" / name for name in ("calibration.csv", "mine.csv")]
    assert mine[0].exists() and (tmp_path / "predictor.hetmix").exists()
    for path in mine:
        path.write_text("edited")
    (tmp_path / "tables" / "selection.csv").rename(tmp_path / "tables" / "kept.csv")
    with Outputs([tmp_path / "tables" / "effects.csv"]).drafts() as (draft,):
        draft.write_text("another command's")
    with pytest.warns(HetmixWarning, match="no part of the new result.*calibration.csv"):
        (analysis := hetmix.analyze(table)).write(tmp_path)
    assert not (tmp_path / "predictor.hetmix").exists()
    left = {path.stem for path in tmp_path.glob("tables/*")}
    assert left == {*analysis.tables, "calibration", "mine", "kept", "effects"}
    assert [path.read_text() for path in mine] == ["edited", "edited"]


def test_an_edited_schema_is_used_and_stays_as_it_is(run):
    run("analyze", "t.csv", "-o", "out")
    Path("out/schema.json").write_text('{"ignore": ["age"]}')
    run("analyze", "t.csv", "-o", "out", "--schema", "out/schema.json")
    assert Path("out/schema.json").read_text() == '{"ignore": ["age"]}'
    assert "age" in json.loads(Path("out/summary.json").read_text())["left_out"]
    assert "--schema out/schema.json" in run("analyze", "t.csv", "-o", "out", status=2).stderr


@pytest.mark.parametrize(
    "command",
    [
        "cluster t.csv -o mine.csv",
        "embed t.csv -o new.csv --save mine.csv",
        "encode t.csv -o mine.csv",
        "select t.csv --target smoker --save mine.csv",
        "train t.csv --target smoker --save mine.csv",
        "schema t.csv -o mine.csv",
    ],
)
def test_a_users_own_file_is_refused(run, command):
    Path("mine.csv").write_text("a,b\n1,2\n")
    before = contents()
    assert "hetmix did not write it" in run(*command.split(), status=2).stderr
    assert contents() == before
    run(*command.split(), "--force")
    run(*command.split())
    Path("mine.csv").chmod(0o444)
    assert "read-only" in run(*command.split(), status=2).stderr


def test_python_guards_files_too(run):
    analysis = hetmix.analyze(TABLE)
    analysis.write("b")
    Path("b").rename("c")
    with pytest.raises(HetmixError, match="did not write it there"):
        analysis.write("c")
    with pytest.raises(HetmixError, match="is an input"):
        hetmix.analyze(hetmix.read_table("c/rows.csv")[:50]).write("c", force=True)
    with pytest.raises(HetmixError, match="force=True"):
        hetmix.save(analysis.model, "t.csv")


def write(paths, text):
    with replacing_all(paths) as drafts:
        for draft in drafts:
            draft.write_text(text)


@pytest.mark.parametrize("how", ["raised", "signalled"])
@pytest.mark.parametrize("at", range(6))
def test_an_interrupt_between_the_renames_leaves_one_result(tmp_path, monkeypatch, how, at):
    paths, steps, replace = [tmp_path / name for name in "abc"], iter(range(9)), Path.replace
    write(paths, "old")

    def interrupted(source, place):
        replace(source, place)
        assert len({path.read_text() for path in paths if path.exists()}) <= 1
        if next(steps) == at:
            if how == "raised":
                raise KeyboardInterrupt
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Path, "replace", interrupted)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        write(paths, "new")
    signal.signal(signal.SIGINT, before)
    assert contents(tmp_path) == dict.fromkeys(paths, b"old" if how == "raised" else b"new")


def test_two_runs_at_once_leave_one_result(tmp_path, monkeypatch):
    paths, replace = [tmp_path / name for name in "abc"], Path.replace
    other = threading.Thread(target=write, args=(paths, "second"))

    def overtaken(source, place):
        replace(source, place)
        if other.ident is None:
            other.start()
            other.join(0.3)

    monkeypatch.setattr(Path, "replace", overtaken)
    write(paths, "first")
    other.join()
    assert contents(tmp_path) == dict.fromkeys(paths, b"second")


def test_names_cannot_steer_the_terminal(run):
    TABLE.rename(columns={"city": "ci\x1b[2Jty"}).to_csv("t\x1b[31m.csv", index=False)
    for arguments in (["a\x1b[31m.csv"], ["t\x1b[31m.csv", "--ordinal", "ci\x1b[2Jty"]):
        error = run("analyze", *arguments, status=2, color=True).stderr
        assert "\x1b" not in error and "\\x1b" in error


def test_a_users_file_is_not_hetmixs_for_having_the_same_content(run):
    run("impute", "t.csv", "-o", "filled.csv")
    Path("raw.csv").write_bytes(Path("filled.csv").read_bytes())
    assert "did not write" in run("impute", "t.csv", "-o", "raw.csv", status=2).stderr


def test_no_command_replaces_a_file_that_the_user_did_not_name(run):
    pytest.importorskip("hetmix.nn", exc_type=ImportError)
    run("describe", "t.csv", "-o", "study.html")
    run("encode", "t.csv", "-o", "out/rows.csv")
    before = contents()
    for force in ([], ["--force"]):
        assert "--report" in run("synthesize", "t.csv", "-o", "study.csv", *force, status=2).stderr
    assert "another command" in run("analyze", "t.csv", "-o", "out", status=2).stderr
    assert contents() == before


def test_a_forced_run_leaves_no_stale_result(run):
    stale = ["predictor.hetmix", "paper/forest_2.pdf", "paper/tables.xlsx", "tables/outcomes.csv"]
    for name in (*stale, "paper/mine.pdf"):
        Path("out", name).parent.mkdir(parents=True, exist_ok=True)
        Path("out", name).write_text("from another machine")
    run("analyze", "t.csv", "-o", "out", "--force")
    assert not any(Path("out", name).exists() for name in stale)
    assert Path("out/paper/mine.pdf").exists()
