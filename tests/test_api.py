"""The public names are the promised ones, and the reference tells the truth about them."""

import ast
import inspect
import pkgutil
import re
from importlib import import_module
from importlib.util import find_spec

import pytest
from numpydoc.docscrape import NumpyDocString

import hetmix
from docs.public_api import methods, modules, public

# A name may join these lists. None may leave them.
PROMISED = {
    "hetmix": """Analysis HetmixError HetmixWarning Schema __version__ aggregate analyze describe
        evaluate find_leaks load read_table regression_table save""",
    "hetmix.encode": """BaseNEncoder BinEncoder BinaryEncoder CountEncoder DatetimeEncoder
        DummyEncoder GrayEncoder HashingEncoder OccurrenceEncoder OneBlobEncoder OneHotEncoder
        OrdinalEncoder PeriodicEncoder PiecewiseLinearEncoder PretrainedEncoder
        RankHotEncoder SimpleEncoder TableEncoder TargetEncoder TextEncoder""",
    "hetmix.graph": """CollectiveFactorization FactorizedGraph FeatureGraph MarkovGraph
        WassersteinGraph""",
    "hetmix.embed": "GraphSpectralEmbedding",
    "hetmix.cluster": """EmbeddingClustering EntropyWeightedKMeans KMedoids KPrototypes OCIL
        MixtureClustering WeightedKMeans""",
    "hetmix.metrics": """cluster_separability eigen_diffusion nearest_neighbors pairwise_distances
        silhouette_score""",
    "hetmix.linear": """FusedGraphPenalty GraphPenalty GroupPenalty L1Penalty OccurrenceClassifier
        OccurrenceRegressor SparseGroupPenalty TreePenalty""",
    "hetmix.select": """FuzzyRoughSelector MultiSourceSelector MultiViewSelector PenalizedSelector
        StructureSelector""",
    "hetmix.nn": """AutoencoderEmbedding FTTransformerClassifier FTTransformerRegressor
        HetMLPClassifier HetMLPRegressor OccurrenceEmbedding TabTransformerClassifier
        TabTransformerRegressor VanillaMLPClassifier VanillaMLPRegressor tune
        DiffusionEmbedding TableDiffusion""",
    "hetmix.survival": "OccurrenceCox cumulative_incidence kaplan_meier logrank",
    "hetmix.ensemble": "TableClassifier TableRegressor",
    "hetmix.trial": "TrialModel",
    "hetmix.impute": "ChainedImputer imputation_quality pool synthesis_quality",
    "hetmix.plot": """calibration cluster_map cluster_profiles effect explanation feature_graph
        forest importances real_and_drawn score_by_count survival_curves""",
}
MODULES = [module for module in PROMISED if module != "hetmix.nn" or find_spec("torch")]
PUBLIC = {name: thing for module in MODULES for name, thing in public(module).items()}
CLASSES = [name for name in PUBLIC if inspect.isclass(PUBLIC[name])]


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


def test_the_reference_covers_every_public_module():
    assert sorted(modules()) == sorted(MODULES)


def parameters(thing):
    """There are none for an exception, or for a result whose constructor is not for users."""
    if isinstance(thing, type) and issubclass(thing, Exception):
        return []
    found = [p for p in inspect.signature(thing).parameters.values() if p.name != "self"]
    return [] if any(p.name.startswith("_") for p in found) else found


def entries(thing):
    listed = NumpyDocString(inspect.getdoc(thing))["Parameters"]
    return {name.strip("* "): entry for entry in listed for name in entry.name.split(",")}


def documented(thing, name):
    """A parameter's entry, wherever the docstring sends the reader for it."""
    entry = entries(thing).get(name)
    assert entry and entry.desc, f"{thing.__qualname__} does not describe {name}"
    if other := re.match(r"As for `(?:[\w.]+\.)?(\w+)`", entry.desc[0]):
        shared = documented(PUBLIC[other[1]], name)
        return entry if entry.type else shared
    return entry


def stated_default(entry):
    """None stands for "optional", and for a default in words, such as another estimator."""
    try:
        return ast.literal_eval(entry.type.partition(", default ")[2])
    except (SyntaxError, ValueError):
        return None


def check_parameters(thing):
    for parameter in parameters(thing):
        stated = stated_default(documented(thing, parameter.name))
        is_empty = (
            parameter.default in (parameter.empty, ()) or repr(parameter.default) == "<factory>"
        )
        assert stated == (None if is_empty else parameter.default), parameter.name
    assert set(entries(thing)) <= {parameter.name for parameter in parameters(thing)}


@pytest.mark.parametrize("name", PUBLIC)
def test_every_parameter_is_described_with_its_default(name):
    check_parameters(PUBLIC[name])


@pytest.mark.parametrize("name", CLASSES)
def test_every_method_is_described_with_its_arguments(name):
    for method in methods(PUBLIC[name]).values():
        assert method.__doc__, method.__qualname__
        check_parameters(method)


def test_a_parameter_without_words_is_caught():
    def scale(factor=2):
        """Scale.

        Parameters
        ----------
        factor : int, default 2
        """

    with pytest.raises(AssertionError, match="does not describe factor"):
        check_parameters(scale)


@pytest.mark.parametrize("name", CLASSES)
def test_every_class_keeps_the_conventions(name):
    found = parameters(PUBLIC[name])
    assert all(parameter.kind is parameter.KEYWORD_ONLY for parameter in found[1:])
    assert all(p.default == 0 for p in found if p.name == "random_state")
