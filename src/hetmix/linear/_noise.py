"""The strength at which a penalty keeps noise out."""

import numpy as np

from hetmix._space import Space
from hetmix._table import TrainingData, sample_rows
from hetmix.linear._solver.design import Design
from hetmix.linear._solver.newton import Solver

# The number of simulated noise targets.
_N_DRAWS = 60
# The simulation uses at most this many rows, which bounds its time.
_SAMPLE_ROWS = 2000
# The share of the noise targets for which no column may enter.
_QUANTILE = 0.95


class NoiseLevel:
    """The quantile universal threshold (Giacobino, Sardy, Diaz-Rodriguez and Hengartner 2017).

    It is the strength that keeps every weight at zero in 95% of the tables whose target is pure
    noise. It is proportional to the noise level, estimated from the solver's current residuals.
    """

    def __init__(self, solver: Solver, rows: TrainingData, space: Space, seed: int) -> None:
        table = sample_rows(rows.tables, _SAMPLE_ROWS, seed)
        n_outputs = solver.point.theta.shape[1]
        weights = table.row_weights()
        design = Design.of(space, table)
        roots = np.sqrt(weights / weights.sum() / rows.count.effective)[:, None]
        random = np.random.default_rng(seed)
        norm = solver.terms.norm
        draws = (roots * random.normal(size=(len(roots), n_outputs)) for _ in range(_N_DRAWS))
        duals = [norm.dual(design.transposed_times(draw)[1:][norm.coordinates]) for draw in draws]
        self._solver = solver
        self._per_unit = float(np.quantile(duals, _QUANTILE))

    def __call__(self) -> float:
        return self._per_unit * self._solver.objective.error_size(self._solver.point)
