"""The public names are the promised ones, and the reference tells the truth about them."""

import ast
import inspect
import pkgutil
import re
from importlib import import_module
from importlib.util import find_spec

import pytest

import hetmix
from docs import make_api

# A name may join these lists. None may leave them.
PROMISED = {
    "hetmix": "Analysis HetmixError HetmixWarning Schema __version__ analyze load read_table save",
    "hetmix.encode": """BaseNEncoder BinEncoder BinaryEncoder CountEncoder DatetimeEncoder
        DummyEncoder GrayEncoder HashingEncoder OccurrenceEncoder OneBlobEncoder OneHotEncoder
        OrdinalEncoder PeriodicEncoder PiecewiseLinearEncoder RankHotEncoder SimpleEncoder
        TableEncoder TargetEncoder TextEncoder""",
    "hetmix.graph": """CollectiveFactorization FactorizedGraph FeatureGraph MarkovGraph
        WassersteinGraph""",
    "hetmix.embed": "GraphSpectralEmbedding",
    "hetmix.cluster": """EmbeddingClustering EntropyWeightedKMeans KMedoids KPrototypes OCIL
        WeightedKMeans""",
    "hetmix.metrics": """cluster_separability eigen_diffusion nearest_neighbors pairwise_distances
        silhouette_score""",
    "hetmix.linear": """FusedGraphPenalty GraphPenalty GroupPenalty L1Penalty OccurrenceClassifier
        OccurrenceRegressor SparseGroupPenalty TreePenalty""",
    "hetmix.select": """FuzzyRoughSelector MultiSourceSelector MultiViewSelector PenalizedSelector
        StructureSelector""",
    "hetmix.nn": """AutoencoderEmbedding FTTransformerClassifier FTTransformerRegressor
        HetMLPClassifier HetMLPRegressor OccurrenceEmbedding TabTransformerClassifier
        TabTransformerRegressor VanillaMLPClassifier VanillaMLPRegressor tune""",
    "hetmix.trial": "TrialModel",
}
MODULES = [module for module in PROMISED if module != "hetmix.nn" or find_spec("torch")]
PUBLIC = {name: thing for module in MODULES for name, thing in make_api.public(module).items()}


@pytest.mark.parametrize("module", MODULES)
def test_the_public_names_are_the_promised_ones(module):
    assert sorted(import_module(module).__all__) == sorted(PROMISED[module].split())


def test_nothing_else_looks_public():
    for package in pkgutil.iter_modules(hetmix.__path__):
        if not package.name.startswith("_"):
            name = f"hetmix.{package.name}"
            assert name in PROMISED
            inside = pkgutil.iter_modules(find_spec(name).submodule_search_locations)
            assert [module.name for module in inside if not module.name.startswith("_")] == []


@pytest.mark.parametrize("module", MODULES)
def test_the_reference_is_current(module):
    written = (make_api.FOLDER / f"{module}.md").read_text("utf-8")
    assert written == make_api.module_page(module), "run make docs"


def test_the_index_of_the_reference_is_current():
    pytest.importorskip("torch")
    written = (make_api.FOLDER / "README.md").read_text("utf-8")
    assert written == make_api.index_page(), "run make docs"


def documented(thing, name):
    """A parameter's entry, wherever the docstring sends the reader for it."""
    found = make_api.sections(thing)
    for entry in make_api.entries(found.get("Parameters", "")):
        if name in (each.lstrip("*") for each in entry.names):
            other = re.match(r"As for `(?:[\w.]+\.)?(\w+)`", entry.text)
            return documented(PUBLIC[other[1]], name) if other and not entry.kind else entry
    other = re.search(r"parameters are those of `(\w+)`", " ".join(found[""].split()))
    assert other, f"{thing.__name__} does not document {name}"
    return documented(PUBLIC[other[1]], name)


def stated_default(entry):
    """None stands for "optional", and for a default in words, such as another estimator."""
    try:
        return ast.literal_eval(entry.kind.partition(", default ")[2])
    except (SyntaxError, ValueError):
        return None


@pytest.mark.parametrize("name", PUBLIC)
def test_every_parameter_is_documented_with_its_default(name):
    parameters = make_api.parameters(PUBLIC[name])
    for parameter in parameters:
        stated = stated_default(documented(PUBLIC[name], parameter.name))
        is_empty = (
            parameter.default in (parameter.empty, ()) or repr(parameter.default) == "<factory>"
        )
        assert stated == (None if is_empty else parameter.default), parameter.name
    listed = make_api.entries(make_api.sections(PUBLIC[name]).get("Parameters", ""))
    assert {n.lstrip("*") for entry in listed for n in entry.names} <= {p.name for p in parameters}


@pytest.mark.parametrize("name", [name for name in PUBLIC if inspect.isclass(PUBLIC[name])])
def test_every_class_keeps_the_conventions(name):
    parameters = make_api.parameters(PUBLIC[name])
    assert all(parameter.kind is parameter.KEYWORD_ONLY for parameter in parameters[1:])
    assert all(p.default == 0 for p in parameters if p.name == "random_state")
    methods = make_api.methods(PUBLIC[name])
    assert [name for name, method in methods.items() if not method.__doc__] == []
