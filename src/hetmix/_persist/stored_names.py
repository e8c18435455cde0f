"""The names under which model files hold classes and their fields.

A stored name never changes, and is never removed. When a class moves or is renamed, only its place
here does. A module is imported when a file names it, so this layer depends on none above it.
"""

from importlib import import_module

from hetmix._utils import HetmixError, quote

CLASSES = {
    "cluster.Anchors": "cluster._embedding.algorithms:Anchors",
    "cluster.Coding": "cluster._prototypes.coding:Coding",
    "cluster.EmbeddingClustering": "cluster._embedding.clusterer:EmbeddingClustering",
    "cluster.EntropyWeightedKMeans": "cluster._prototypes.weighted:EntropyWeightedKMeans",
    "cluster.KMedoids": "cluster._medoids.kmedoids:KMedoids",
    "cluster.KPrototypes": "cluster._prototypes.kprototypes:KPrototypes",
    "cluster.Echoes": "cluster._echoes:Echoes",
    "cluster.Mixture": "cluster._mixture.model:Mixture",
    "cluster.MixtureClustering": "cluster._latent_classes:MixtureClustering",
    "cluster.MixtureCoding": "cluster._mixture.coding:MixtureCoding",
    "cluster.Profile": "cluster._profile:Profile",
    "cluster.Tally": "cluster._tally:Tally",
    "cluster.OCIL": "cluster._prototypes.ocil:OCIL",
    "cluster.Prototypes": "cluster._prototypes.costs:Prototypes",
    "cluster.WeightedKMeans": "cluster._prototypes.weighted:WeightedKMeans",
    "embed.GraphSpectralEmbedding": "embed._spectral:GraphSpectralEmbedding",
    "encode.BaseNEncoder": "encode._nominal:BaseNEncoder",
    "encode.BinEncoder": "encode._bins:BinEncoder",
    "encode.BinaryEncoder": "encode._nominal:BinaryEncoder",
    "encode.CountEncoder": "encode._nominal:CountEncoder",
    "encode.DatetimeEncoder": "encode._dates:DatetimeEncoder",
    "encode.DummyEncoder": "encode._nominal:DummyEncoder",
    "encode.GrayEncoder": "encode._ordinal:GrayEncoder",
    "encode.HashingEncoder": "encode._hashing:HashingEncoder",
    "encode.OccurrenceEncoder": "encode._occurrence:OccurrenceEncoder",
    "encode.OneBlobEncoder": "encode._bins:OneBlobEncoder",
    "encode.OneHotEncoder": "encode._nominal:OneHotEncoder",
    "encode.OrdinalEncoder": "encode._ordinal:OrdinalEncoder",
    "encode.PeriodicEncoder": "encode._periodic:PeriodicEncoder",
    "encode.PiecewiseLinearEncoder": "encode._bins:PiecewiseLinearEncoder",
    "encode.PretrainedEncoder": "encode._pretrained:PretrainedEncoder",
    "encode.EmbeddingAxes": "_space.text:EmbeddingAxes",
    "encode.ImageBlock": "_space.text:ImageBlock",
    "encode.Pretrained": "_pretrained.model:Pretrained",
    "encode.Scores": "_space.word_scores:Scores",
    "encode.Vocabulary": "_space.words:Vocabulary",
    "encode.WordAxes": "_space.text:WordAxes",
    "encode.RankHotEncoder": "encode._ordinal:RankHotEncoder",
    "encode.SimpleEncoder": "encode._nominal:SimpleEncoder",
    "encode.TableEncoder": "encode._table_encoder:TableEncoder",
    "encode.TargetEncoder": "encode._target.encoder:TargetEncoder",
    "encode.TextEncoder": "encode._text:TextEncoder",
    "encode.BinCode": "encode._lookup:BinCode",
    "encode.BlobCode": "encode._formulas:BlobCode",
    "encode.CalendarCode": "encode._formulas:CalendarCode",
    "encode.DateBlock": "_space.dates:DateBlock",
    "encode.HashCode": "encode._lookup:HashCode",
    "encode.LevelBlock": "_space.blocks:LevelBlock",
    "encode.LevelCode": "encode._lookup:LevelCode",
    "encode.LinearCode": "encode._formulas:LinearCode",
    "encode.NumberBlock": "_space.blocks:NumberBlock",
    "encode.Space": "_space.space:Space",
    "encode.Standard": "encode._formulas:Standard",
    "encode.TagsBlock": "_space.tags:TagsBlock",
    "encode.TargetCode": "encode._target.encoder:TargetCode",
    "encode.TextAxes": "_space.text:TextAxes",
    "encode.TextBlock": "_space.text:TextBlock",
    "encode.TextCode": "encode._defaults:TextCode",
    "encode.VectorBlock": "_space.vectors:VectorBlock",
    "encode.WaveCode": "encode._formulas:WaveCode",
    "graph.CollectiveFactorization": "graph._factorization:CollectiveFactorization",
    "graph.FactorizedGraph": "graph._factorized:FactorizedGraph",
    "graph.FeatureGraph": "graph._feature_graph:FeatureGraph",
    "graph.MarkovGraph": "graph._markov:MarkovGraph",
    "graph.WassersteinGraph": "graph._wasserstein:WassersteinGraph",
    "impute.ChainedImputer": "impute._chained:ChainedImputer",
    "impute.Conditional": "impute._conditional:Conditional",
    "impute.Family": "impute._rules:Family",
    "impute.Function": "impute._rules:Function",
    "impute.Notation": "impute._notation:Notation",
    "impute.PossibleValues": "impute._possible:PossibleValues",
    "impute.Release": "impute._release:Release",
    "impute.Response": "impute._conditional:Response",
    "impute.Rules": "impute._rules:Rules",
    "impute.Skip": "impute._rules:Skip",
    "impute.Targets": "impute._trees:Targets",
    "impute.Total": "impute._rules:Total",
    "impute.Tree": "impute._trees:Tree",
    "linear.FusedGraphPenalty": "linear._penalties:FusedGraphPenalty",
    "linear.GraphPenalty": "linear._penalties:GraphPenalty",
    "linear.GroupPenalty": "linear._penalties:GroupPenalty",
    "linear.L1Penalty": "linear._penalties:L1Penalty",
    "linear.OccurrenceClassifier": "linear._models:OccurrenceClassifier",
    "linear.OccurrenceRegressor": "linear._models:OccurrenceRegressor",
    "linear.PairBlock": "linear._pairs:PairBlock",
    "linear.Spread": "linear._intervals:Spread",
    "linear.SparseGroupPenalty": "linear._penalties:SparseGroupPenalty",
    "linear.TreePenalty": "linear._penalties:TreePenalty",
    "nn.AutoencoderEmbedding": "nn._autoencoder:AutoencoderEmbedding",
    "nn.Bins": "nn._bins:Bins",
    "nn.Blend": "nn._blend:Blend",
    "nn.Contrast": "nn._modules.contrasts:Contrast",
    "nn.ContrastBlock": "nn._modules.contrasts:ContrastBlock",
    "nn.Design": "nn._trained:Design",
    "nn.DiffusionEmbedding": "nn._diffusion.embedding:DiffusionEmbedding",
    "nn.FTTransformerClassifier": "nn._transformers:FTTransformerClassifier",
    "nn.FTTransformerRegressor": "nn._transformers:FTTransformerRegressor",
    "nn.HetMLPClassifier": "nn._hetmlp:HetMLPClassifier",
    "nn.HetMLPRegressor": "nn._hetmlp:HetMLPRegressor",
    "nn.Inputs": "nn._inputs:Inputs",
    "nn.LinearStart": "nn._modules.linear_start:LinearStart",
    "nn.TabTransformerClassifier": "nn._transformers:TabTransformerClassifier",
    "nn.TabTransformerRegressor": "nn._transformers:TabTransformerRegressor",
    "nn.TableDiffusion": "nn._diffusion.model:TableDiffusion",
    "nn.Trained": "nn._trained:Trained",
    "nn.VanillaMLPClassifier": "nn._vanilla:VanillaMLPClassifier",
    "nn.VanillaMLPRegressor": "nn._vanilla:VanillaMLPRegressor",
    "select.FuzzyRoughSelector": "select._fuzzy.selector:FuzzyRoughSelector",
    "select.MultiSourceSelector": "select._views.multi_source:MultiSourceSelector",
    "select.MultiViewSelector": "select._views.multi_view:MultiViewSelector",
    "select.PenalizedSelector": "select._penalized:PenalizedSelector",
    "select.StructureSelector": "select._structure.selector:StructureSelector",
    "survival.OccurrenceCox": "survival._model:OccurrenceCox",
    "table.Column": "_table.table:Column",
    "table.Layout": "_table.layout:Layout",
    "table.Schema": "_schema.schema:Schema",
    "trial.TrialModel": "trial._model:TrialModel",
    "trial.Comparison": "trial._effects:Comparison",
    "trial.Estimate": "_stats.contrast:Estimate",
    "trial.Mean": "trial._learners:Mean",
}
# The stored name of each field that has been renamed since, in any class.
FIELDS = {
    "has_missing": "has_gaps",
    "if_missing": "gap",
    "missing_costs": "gap_costs",
    "_no_missing": "_no_gaps",
}
_NAMES = {f"hetmix.{place}": name for name, place in CLASSES.items()}


def name_of(cls: type) -> str | None:
    """The stored name of one of hetmix's own classes, or None for any other."""
    return _NAMES.get(f"{cls.__module__}:{cls.__name__}")


def class_of(name: str) -> type:
    if name not in CLASSES:
        raise HetmixError(
            f"it holds a {quote(name)}, which this version of hetmix does not have. Upgrade hetmix"
        )
    module, _, short = CLASSES[name].partition(":")
    return getattr(import_module(f"hetmix.{module}"), short)  # type: ignore[no-any-return]
