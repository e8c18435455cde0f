"""`--scheduler`: run a command's passes over the rows on a Dask cluster."""

from contextlib import AbstractContextManager, nullcontext
from importlib.util import find_spec
from typing import Annotated

import typer

from hetmix.table._errors import HetmixError

Scheduler = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS",
        help="A Dask scheduler, whose workers have hetmix and see FILE at the same path.",
    ),
]


def on_cluster(address: str | None) -> AbstractContextManager[None]:
    if address is None:
        return nullcontext()
    if not (find_spec("dask") and find_spec("distributed")):
        raise HetmixError('--scheduler needs Dask. Install it with: pip install "hetmix[dask]"')
    from hetmix.table._dask import connected

    return connected(address)
