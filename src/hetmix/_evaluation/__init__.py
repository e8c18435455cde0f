"""Score a fitted predictor on rows that have the target. Every measure has an interval."""

from hetmix._evaluation.censored import observed_risk
from hetmix._evaluation.evaluation import (
    Evaluation,
    calibration_of,
    check_horizon,
    check_predictor,
    evaluate,
    evaluated,
    measures_for,
    predicted_rows,
    risks_by,
)
from hetmix._evaluation.held_out import HeldOutScore, held_out_score
from hetmix._evaluation.measure import with_intervals
from hetmix._evaluation.ranking import Ranking
from hetmix._evaluation.reading import (
    COVERAGE,
    ScoredRows,
    check_threshold,
    positive_index,
    predicts_target,
)
