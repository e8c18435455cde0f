from hetmix import encode
from tests.contract.cases import Case

LEVELS = ("city", "size", "smoker")
NUMBERS = ("age", "income")

AS_LEVELS = {"typed_columns_keep_their_kind": "numbers that no schema speaks for are levels"}
SPELLED = AS_LEVELS | {"spelling_does_not_matter": "the code follows the spelling or its order"}
AS_TEXT = SPELLED | {"typed_columns_keep_their_kind": "strings that no schema speaks for are text"}
HELD_OUT = dict.fromkeys(
    ["check_transformer_general", "check_transformer_data_not_an_array"],
    "fit_transform holds each row's target out, and so differs from transform",
)

CASES = [
    Case(encode.OccurrenceEncoder()),
    Case(encode.OccurrenceEncoder("inverse_probability", sparse_output=True), "weighted-sparse"),
    Case(encode.OneHotEncoder(), columns=LEVELS, exempt=AS_LEVELS),
    Case(encode.OneHotEncoder(min_frequency=2, sparse_output=True), "sparse", LEVELS, AS_LEVELS),
    Case(encode.SimpleEncoder(), columns=LEVELS, exempt=AS_LEVELS),
    Case(encode.CountEncoder(), columns=LEVELS, exempt=AS_LEVELS),
    Case(encode.DummyEncoder(), columns=LEVELS, exempt=SPELLED),
    Case(encode.BinaryEncoder(), columns=LEVELS, exempt=SPELLED),
    Case(encode.BaseNEncoder(3), columns=LEVELS, exempt=SPELLED),
    Case(encode.HashingEncoder(), columns=LEVELS, exempt=SPELLED),
    Case(encode.OrdinalEncoder(), columns=LEVELS, exempt=SPELLED),
    Case(encode.RankHotEncoder(), columns=LEVELS, exempt=SPELLED),
    Case(encode.GrayEncoder(), columns=LEVELS, exempt=SPELLED),
    Case(encode.TargetEncoder(), columns=LEVELS, exempt=AS_LEVELS, sklearn_failures=HELD_OUT),
    Case(encode.BinEncoder()),
    Case(encode.PiecewiseLinearEncoder()),
    Case(encode.PiecewiseLinearEncoder(strategy="tree"), "tree", NUMBERS),
    Case(encode.OneBlobEncoder()),
    Case(encode.PeriodicEncoder()),
    Case(encode.TextEncoder(), exempt=AS_TEXT),
    Case(encode.DatetimeEncoder()),
    Case(encode.TableEncoder()),
    Case(
        encode.TableEncoder(
            nominal=encode.TargetEncoder(), numeric=encode.BinEncoder(), sparse_output=True
        ),
        "overridden",
    ),
]
