"""Penalised linear models on the occurrence space, and their penalties."""

from hetmix.linear._additive import AdditiveModel as AdditiveModel
from hetmix.linear._curves import plain_space as plain_space
from hetmix.linear._curves import smooth_bins as smooth_bins
from hetmix.linear._held_out import FittedScores as FittedScores
from hetmix.linear._held_out import HeldOut as HeldOut
from hetmix.linear._intervals import Spread as Spread
from hetmix.linear._link import MIN_ROWS_FOR_RANGE as MIN_ROWS_FOR_RANGE
from hetmix.linear._models import OccurrenceClassifier, OccurrenceRegressor
from hetmix.linear._models import conformal_intervals as conformal_intervals
from hetmix.linear._nested import nested_predictions as nested_predictions
from hetmix.linear._noise import NoiseLevel as NoiseLevel
from hetmix.linear._pairs import PairBlock as PairBlock
from hetmix.linear._pairs import Side as Side
from hetmix.linear._pairs import can_pair as can_pair
from hetmix.linear._pairs import directions as directions
from hetmix.linear._pairs import product as product
from hetmix.linear._path import Path as Path
from hetmix.linear._path import check_solver as check_solver
from hetmix.linear._path import entry_order as entry_order
from hetmix.linear._path import given_strengths as given_strengths
from hetmix.linear._penalties import (
    FusedGraphPenalty,
    GraphPenalty,
    GroupPenalty,
    L1Penalty,
    SparseGroupPenalty,
    TreePenalty,
)
from hetmix.linear._reasons import explanation_frame as explanation_frame
from hetmix.linear._reasons import reasons_frame as reasons_frame
from hetmix.linear._screen import Screen as Screen
from hetmix.linear._screen import rows_to_screen as rows_to_screen
from hetmix.linear._solver.cox import Cox as Cox
from hetmix.linear._solver.log_link import LOG_LINKS as LOG_LINKS
from hetmix.linear._solver.losses import Logistic as Logistic
from hetmix.linear._solver.losses import Loss as Loss
from hetmix.linear._solver.losses import Squared as Squared
from hetmix.linear._solver.newton import Solver as Solver
from hetmix.linear._solver.newton import Terms as Terms
from hetmix.linear._solver.norms import GroupNorm as GroupNorm
from hetmix.linear._solver.objectives import GramObjective as GramObjective
from hetmix.linear._solver.objectives import Objective as Objective
from hetmix.linear._solver.objectives import Sums as Sums
from hetmix.linear._solver.ordinal import CumulativeLogit as CumulativeLogit
from hetmix.linear._solver.ordinal import class_probabilities as class_probabilities
from hetmix.linear._structure import Edges as Edges
from hetmix.linear._structure import Structure as Structure
from hetmix.linear._structure import is_list as is_list
from hetmix.linear._task_losses import TaskLosses as TaskLosses
from hetmix.linear._training import Training as Training
from hetmix.linear._training import class_weights as class_weights
from hetmix.linear._training import target_distribution as target_distribution
from hetmix.linear._training import with_caps as with_caps
from hetmix.linear._words import with_word_scores as with_word_scores

__all__ = [
    "FusedGraphPenalty",
    "GraphPenalty",
    "GroupPenalty",
    "L1Penalty",
    "OccurrenceClassifier",
    "OccurrenceRegressor",
    "SparseGroupPenalty",
    "TreePenalty",
]
