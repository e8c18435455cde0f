from hetmix.encode import PretrainedEncoder
from tests.contract.cases import Case
from tests.encode.contract import AS_TEXT

CASES = [
    Case(
        PretrainedEncoder("sentence-transformers/all-MiniLM-L6-v2", n_components=2),
        exempt=AS_TEXT,
        tolerance=1e-4,
        needs="transformers",
    )
]
