"""The stages of the main job, in the order of the page.

A stage called `name` is `run` in `stages/name.py`, which takes the `Job` and gives a result or
None. Its words are `sections` in `_report/sections/name.py`. Between the two, every result passes
`disclosure.disclose`.
"""

STAGES = (
    "treatment",
    "survival",
    "baseline",
    "prediction",
    "selection",
    "clusters",
    "graph",
    "columns",
)
# A trial's page holds these alone, as the others may rest on columns from after the assignment.
SHOWN_IN_A_TRIAL = ("treatment", "survival", "baseline", "columns")
