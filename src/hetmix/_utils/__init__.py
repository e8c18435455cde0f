"""Errors, argument checks, threads, compilation, progress and safe writing.

What needs NumPy or numba is imported on first use, so that `hetmix --help` answers at once.
"""

from typing import TYPE_CHECKING

from hetmix._utils.errors import (
    HetmixError,
    HetmixWarning,
    NoClustersWarning,
    collected_warnings,
    count,
    ignoring_warnings,
    listing,
    note,
    printable,
    quote,
    sending_notes,
    silenced,
    suggest,
    warn,
)
from hetmix._utils.formatting import (
    digits_for,
    format_interval,
    format_number,
    format_p,
    format_percent,
    interval_parts,
)
from hetmix._utils.lazy import import_on_use
from hetmix._utils.progress import listening, stage, track, track_visibly
from hetmix._utils.version import __version__

if TYPE_CHECKING:
    from hetmix._utils.atomic import replacing
    from hetmix._utils.checks import (
        check_choice,
        check_int,
        check_memory,
        check_real,
        has_open_seed,
        memory_limit,
        seed_from,
        shared_seed,
    )
    from hetmix._utils.dependence import n_exceptions
    from hetmix._utils.jit import bare_kernel, kernel, subroutine
    from hetmix._utils.limits import (
        LONGEST_CELL,
        MAX_LEVELS,
        MAX_MANIFEST_BYTES,
        MAX_MODEL_BYTES,
        MAX_SHEET_CELLS,
        check_decompressed,
        check_width,
    )
    from hetmix._utils.names import name_key, respelled, unique_names
    from hetmix._utils.outputs import Outputs, is_same_file
    from hetmix._utils.paths import STANDARD_INPUT, is_folder, is_hidden
    from hetmix._utils.sampling import random_keys, sampled_positions
    from hetmix._utils.threads import (
        ROWS_WORTH_THREADS,
        importing_meanwhile,
        in_threads,
        meanwhile,
        n_threads,
        run_in_threads,
        single_blas_thread,
        spans,
        thread_pool,
    )
    from hetmix._utils.types import (
        MISSING,
        UNSEEN,
        BoolArray,
        FloatMatrix,
        FloatVector,
        IntMatrix,
        IntVector,
        Level,
    )
else:
    __getattr__ = import_on_use(__name__, __file__)
