"""What HetMLP's gated backbone reads besides the occurrences."""

from hetmix._space import SAMPLE_ROWS, Block, Sampled, Space, linear_block, quantile_knots
from hetmix._table import TrainingData, sample_rows
from hetmix.nn._inputs import varied_blocks
from hetmix.nn._modules.contrasts import strong_contrasts
from hetmix.nn._scores import clipped_score, is_varied, normal_score, score_block

# The most bins for a number in the additive path.
_MAX_BINS = 128
# About the most weights in the additive path, which bounds its time.
_MAX_STEPS = 4096
# The most bins for the difference between two numbers.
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
    normal = [score_block(*pair, normal_score) for pair in ordered]
    clipped = [score_block(*pair, clipped_score) for pair in ordered]
    scores: list[Block] = [*normal, *clipped]
    numbers = Space(tuple(block for block in normal if block.has_knots))
    n_bins = min(max(_MAX_STEPS // max(numbers.width * d_out, 1), 4), _MAX_BINS)
    steps = varied_blocks(Sampled(rows), n_bins)

    sample = sample_rows(rows.tables, SAMPLE_ROWS, seed=0)
    for contrast in strong_contrasts(numbers, sample):
        distribution = contrast.distribution(sample)
        if is_varied(distribution):
            knots = quantile_knots(distribution, min(n_bins, _CONTRAST_BINS))
            scores.append(
                contrast.reading(score_block(contrast.column, distribution, normal_score))
            )
            steps.append(contrast.reading(linear_block(contrast.column, distribution, knots)))
    return Space(tuple(scores)), Space(tuple(steps))
