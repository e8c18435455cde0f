"""The occurrence space: a block of coordinates for each feature, and the factory that makes it."""

from hetmix._space import calendar
from hetmix._space.axes import AxesBlock, largest_entries
from hetmix._space.basis import bins_for, model_space
from hetmix._space.blocks import Block, LevelBlock, NumberBlock, Support, cells_of, padded
from hetmix._space.code import MISSING_SUFFIX, Code, filled, fixed, rows_in_cache
from hetmix._space.dates import month_shares
from hetmix._space.factory import (
    Resolution,
    edge_names,
    feature_blocks,
    level_block,
    linear_block,
    occurrence_space,
)
from hetmix._space.kernels import add_rows, edges_reached
from hetmix._space.knots import between, inner_knots, quantile_cuts, quantile_knots, split_doubtful
from hetmix._space.locating_kernels import add_bilinear
from hetmix._space.moments import Moments, add_transpose, change_basis
from hetmix._space.pooling import Pooling
from hetmix._space.sampled import SAMPLE_ROWS, Sampled
from hetmix._space.space import Space, as_coordinates
from hetmix._space.standardised import Coordinates, coordinates, plain_blocks
from hetmix._space.tags import TagsBlock, common_tags, tags_block
from hetmix._space.text import (
    NGRAM_RANGE,
    EmbeddingAxes,
    Reader,
    TextAxes,
    WordAxes,
    distinct_cells,
    pretrained_for,
    principal_reader,
)
from hetmix._space.vectors import features_of, vector_block, vector_owners
from hetmix._space.word_scores import HeldOutCell, ScoredData, Scores
from hetmix._space.words import TermCounts, Vocabulary
