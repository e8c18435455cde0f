"""`--scheduler`: run a command's passes over the rows on a Dask cluster."""

import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer

from hetmix._utils import HetmixError, __version__, quote

_SECONDS_TO_CONNECT = 10

Scheduler = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS",
        help="A Dask scheduler, whose workers have hetmix and see FILE at the same path.",
    ),
]


@contextmanager
def on_cluster(address: str | None, file: Path) -> Iterator[None]:
    """Send the tasks that are computed inside to the scheduler at `address`, if there is one."""
    if address is None:
        yield
        return
    if not (find_spec("dask") and find_spec("distributed")):
        raise HetmixError('--scheduler needs Dask. Run: pip install "hetmix[dask]"')
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    from hetmix._io import can_batch

    if not can_batch(file):
        raise HetmixError(
            "--scheduler takes a CSV or Parquet file, or a folder of them, which the workers read "
            f"themselves. {file} is not one."
        )
    with _connected(address) as client:
        try:
            _check_workers(client, address, file.expanduser().absolute())
            yield
        except KilledWorker:
            raise HetmixError(
                "Dask's workers died several times on one part of the table. Give them more "
                "memory, or see their logs."
            ) from None
        except (CancelledError, CommClosedError):
            raise HetmixError(f"The scheduler at {quote(address)} was lost. Run again.") from None


def _connected(address: str) -> Any:
    from distributed import Client

    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        return Client(address, timeout=_SECONDS_TO_CONNECT)
    except (OSError, TypeError, ValueError) as error:
        raise HetmixError(
            f"No Dask scheduler answers at {quote(address)}: {str(error).rstrip('.')}. Give the "
            "address that `dask scheduler` prints."
        ) from None


def _check_workers(client: Any, address: str, file: Path) -> None:
    def look() -> tuple[str | None, bool]:  # local, so that a worker without hetmix can run it
        try:
            return __import__("hetmix").__version__, file.exists()
        except ImportError:
            return None, False

    try:
        client.wait_for_workers(1, timeout=_SECONDS_TO_CONNECT)
    except TimeoutError:
        raise HetmixError(
            f"The scheduler at {quote(address)} has no workers. Start some with `dask worker`."
        ) from None
    for worker, (version, sees_file) in client.run(look).items():
        if version != __version__:
            raise HetmixError(
                f"The worker {worker} has {f'hetmix {version}' if version else 'no hetmix'}. "
                f"Install hetmix {__version__} on every worker."
            )
        if not sees_file:
            raise HetmixError(f"The worker {worker} does not see {file}. Put it on a shared disk.")
