"""A count as the outcome: how many events a row had, over its exposure if it has one."""

from hetmix._table.outcomes.amount import AmountOutcome


class CountOutcome(AmountOutcome):
    """An amount whose variance is proportional to its mean. The values need not be whole."""

    task = "count"
    power = 1.0
