import gc
import os
import warnings
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from typer.testing import CliRunner

from hetmix import HetmixWarning
from hetmix._cli.app import app

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("quick")


def pytest_collection_finish():
    # The libraries and the tests make millions of lasting objects, which need no scanning.
    gc.freeze()
    gc.set_threshold(100_000)


@pytest.fixture(scope="session", autouse=True)
def state_folder(tmp_path_factory):
    """Embeddings and the records of written files stay out of the developer's home."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HETMIX_CACHE", str(tmp_path_factory.mktemp("embeddings")))
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session")
def data_folder():
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("HETMIX_DATA", default)).resolve()
    if not (folder / "adult.csv").exists():
        pytest.skip("the public tables are absent; set HETMIX_DATA to their folder")
    return folder


@pytest.fixture
def hetmix_command(tmp_path, monkeypatch):
    """Run `hetmix` in this process, in an empty folder, and require an exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0, **options):
        result = CliRunner().invoke(
            app, list(map(str, arguments)), catch_exceptions=False, **options
        )
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def no_warnings():
    with warnings.catch_warnings():
        warnings.simplefilter("error", HetmixWarning)
        yield


@pytest.fixture
def without_figures(monkeypatch):
    """For tests of anything but the page, whose figures take a second to draw."""
    monkeypatch.setattr("hetmix._report.svg.save_figure", lambda *arguments: None)
