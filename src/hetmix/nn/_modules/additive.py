"""What HetMLP's gated backbone reads besides the occurrences."""

from hetmix._space import SAMPLE_ROWS, Block, Sampled, Space, linear_block, quantile_knots
from hetmix._table import TrainingData, sample_rows
from hetmix.nn._inputs import varied_blocks
from hetmix.nn._modules.contrasts import strong_contrasts
from hetmix.nn._scores import clipped_score, is_varied, normal_score, score_block

# The additive path has up to this many bins for a number, and about this many weights in all.
_MAX_BINS = 128
_MAX_STEPS = 4096
_CONTRAST_BINS = 16


def scores_and_steps(rows: TrainingData, features: list[str], d_out: int) -> tuple[Space, Space]:
    """Ordered columns and contrasts as standardised numbers, and all features in fine bins."""
    ordered = [
        (column, rows.distributions[column.name])
        for column in rows.layout.columns
        if column.name in features
        and column.kind.is_ordered
        and is_varied(rows.distributions[column.name])
    ]
    normal = [score_block(*seen, normal_score) for seen in ordered]
    scores: list[Block] = [*normal, *(score_block(*seen, clipped_score) for seen in ordered)]
    numbers = Space(tuple(block for block in normal if block.has_knots))
    n_bins = min(max(_MAX_STEPS // max(numbers.width * d_out, 1), 4), _MAX_BINS)
    steps = varied_blocks(Sampled(rows), n_bins)

    sample = sample_rows(rows.tables, SAMPLE_ROWS, seed=0)
    for contrast in strong_contrasts(numbers, sample):
        if is_varied(seen := contrast.distribution(sample)):
            knots = quantile_knots(seen, min(n_bins, _CONTRAST_BINS))
            scores.append(contrast.reading(score_block(contrast.column, seen, normal_score)))
            steps.append(contrast.reading(linear_block(contrast.column, seen, knots)))
    return Space(tuple(scores)), Space(tuple(steps))
