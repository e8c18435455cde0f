from hetmix.impute import ChainedImputer
from tests.contract.cases import Case

# What both imputers do otherwise, and on purpose.
EXEMPT = {
    "spelling_does_not_matter": "a completed table holds the levels as they are spelled",
    "only_columns_with_a_scale_are_features": "draws need the outcomes, so they are modelled",
    "row_weights_are_honoured_or_refused": "the weight is modelled as one more column",
    "constant_and_empty_columns_are_harmless": "a constant is modelled, which moves random draws",
    "output_names_are_unique": "its outputs are its inputs",
}

CASES = [Case(ChainedImputer(3), exempt=EXEMPT, n_rows_in_threads=3000)]
