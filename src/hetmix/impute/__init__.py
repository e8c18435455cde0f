"""Fill in missing values, once or several times, and pool the estimates."""

from hetmix.impute._base import Fills as Fills
from hetmix.impute._base import Imputer as Imputer
from hetmix.impute._cells import FilledCells as FilledCells
from hetmix.impute._cells import filled_cells as filled_cells
from hetmix.impute._chained import ChainedImputer
from hetmix.impute._gaussian import conditional_moments as conditional_moments
from hetmix.impute._gaussian import precisions as precisions
from hetmix.impute._gaussian import standardised as standardised
from hetmix.impute._imputation_quality import fitted_quality as fitted_quality
from hetmix.impute._imputation_quality import imputation_quality
from hetmix.impute._imputation_quality import people_holdout as people_holdout
from hetmix.impute._matrix import as_matrix as as_matrix
from hetmix.impute._matrix import with_values as with_values
from hetmix.impute._panel import Panel as Panel
from hetmix.impute._panel import Timeline as Timeline
from hetmix.impute._pool import pool
from hetmix.impute._possible import PossibleValues as PossibleValues
from hetmix.impute._possible import nearest as nearest
from hetmix.impute._release import Release as Release
from hetmix.impute._rule_checks import broken_rules as broken_rules
from hetmix.impute._synthesis_quality import N_NEAREST as N_NEAREST
from hetmix.impute._synthesis_quality import N_TEACHING as N_TEACHING
from hetmix.impute._synthesis_quality import SynthesisQuality as SynthesisQuality
from hetmix.impute._synthesis_quality import synthesis_quality

__all__ = ["ChainedImputer", "imputation_quality", "pool", "synthesis_quality"]
