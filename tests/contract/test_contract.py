"""The contract that every public estimator keeps."""

import copy
import inspect
import os
import pickle
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.validation import has_fit_parameter

import hetmix
from hetmix import HetmixError, Schema
from hetmix._utils.errors import collected_warnings
from tests.contract.cases import METHODS, all_cases, results
from tests.tables import SIZES, planted

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
CASES = all_cases()


# One worker takes all tests of a case, and so fits its model once.
@pytest.fixture(
    params=[pytest.param(c, id=c.name, marks=pytest.mark.xdist_group(c.name)) for c in CASES]
)
def case(request, monkeypatch):
    monkeypatch.setattr("hetmix.cluster._stability.N_RESAMPLES", 2)  # no contract is about them
    if reason := request.param.exempt.get(request.node.originalname.removeprefix("test_")):
        pytest.skip(reason)
    return request.param


_planted, _models = cache(planted), {}


def data_for(case, **options):
    table, group = (part.copy() for part in _planted(**{"missing": 0.04, **options}))
    return table[list(case.columns or table.columns)], case.target(group)


@pytest.fixture
def X(case):
    return data_for(case)[0]


@pytest.fixture
def y(case):
    return data_for(case)[1]


@pytest.fixture
def model(case, X, y):
    if case.name not in _models:
        _models[case.name] = case.new().fit(X, y)
    return copy.deepcopy(_models[case.name])


@pytest.fixture
def row_model(model):
    if not any(hasattr(model, method) for method in METHODS):
        pytest.skip("it gives no results for rows")
    return model


def assert_same(case, first, second):
    assert_allclose(first, second, rtol=case.tolerance, atol=case.tolerance)


def refit(case, table, y, **params):
    return results(case.new(**params).fit(table, y), table)


@pytest.mark.slow
def test_sklearn_checks(case):
    """scikit-learn takes a weight for repeats, which hetmix does once the schema says so."""
    as_repeats = "check_sample_weight_equivalence_on_dense_data"
    failures = {as_repeats: "weights are a survey's by default", **case.sklearn_failures}
    results = check_estimator(case.new(), expected_failed_checks=failures, on_skip=None)
    applies = any(result["check_name"] == as_repeats for result in results)
    if applies and as_repeats not in case.sklearn_failures:
        counting = case.new(schema=Schema(weight_kind="frequency"))
        getattr(estimator_checks, as_repeats)(case.name, counting)


def test_signature(case):
    parameters = list(inspect.signature(type(case.estimator)).parameters.values())
    assert all(p.kind is p.KEYWORD_ONLY for p in parameters[1:])
    defaults = {p.name: p.default for p in parameters}
    assert defaults["schema"] is None and defaults.get("random_state", 0) == 0


def test_unfitted_use_is_an_error(case, X):
    for method in filter(lambda name: hasattr(case.new(), name), METHODS):
        with pytest.raises(NotFittedError):
            getattr(case.new(), method)(X)


@pytest.mark.slow
def test_pipeline_search_and_pickle(case, X, y, model):
    step = type(model).__name__.lower()
    grid = {f"{step}__schema": [None, Schema()]}
    search = GridSearchCV(make_pipeline(case.new()), grid, scoring=lambda *_: 0, cv=2)
    best = search.set_params(error_score="raise").fit(X, y).best_estimator_[-1]
    assert_same(case, results(pickle.loads(pickle.dumps(best)), X), results(model, X))


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_set_output(case, X, y, library):
    if not hasattr(case.new(), "transform") or case.new().get_params().get("sparse_output"):
        pytest.skip("it has no dense transform")
    model = case.new().set_output(transform=library)
    shifted = X.set_axis(X.index + 100)
    for output in (model.fit_transform(shifted, y), model.transform(shifted)):
        assert list(output.columns) == list(model.get_feature_names_out())
        assert library == "polars" or output.index.equals(shifted.index)


FORMS = {
    "object": lambda table: table.astype(object),
    "nullable": lambda table: table.convert_dtypes(),
    "arrow_backed": lambda table: pa.table(table).to_pandas(types_mapper=pd.ArrowDtype),
    "category": lambda table: table.astype(
        dict.fromkeys({"city", "smoker"} & {*table}, "category")
    ),
    "polars": pl.from_pandas,
    "arrow": pa.table,
    "arrow_chunks": lambda table: pa.concat_tables([pa.table(table[:99]), pa.table(table[99:])]),
    "numpy": lambda table: table.to_numpy(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_kind_of_table_gives_the_same(case, X, y, model, form):
    # All estimators read tables in one place, so the slower ones are not refitted on each kind.
    if form not in ("polars", "numpy") and not type(model).__module__.startswith("hetmix.encode"):
        if not any(hasattr(model, method) for method in METHODS):
            pytest.skip("it gives no results for rows")
        assert_same(case, results(model, FORMS[form](X)), results(model, X))
        return
    names = {name: f"x{index}" if form == "numpy" else name for index, name in enumerate(X)}
    params = {"schema": Schema(ordinal={names["size"]: SIZES}) if "size" in X else None}
    if "treatment" in model.get_params():
        params["treatment"] = names[model.treatment]
    assert_same(case, refit(case, FORMS[form](X), y, **params), results(model, X))


def test_typed_columns_keep_their_kind(case, X, y):
    table = X.assign(code=np.arange(len(X)) % 3, flag=np.arange(len(X)) % 2 == 0)
    schema = case.new().fit(table, y).schema_
    assert {*schema.nominal} == {"city", "smoker", "flag"} & {*table}
    assert {*schema.ordinal} == {"size"} & {*table}
    assert {*schema.interval} == {"age", "income", "code"} & {*table}


@pytest.fixture
def whole_table_case(case):
    if getattr(case.estimator, "_reads_by_type", False):
        pytest.skip("a single-purpose encoder takes columns as their types say")
    return case


def test_values_are_read_as_inference_reads_them(whole_table_case, X, y):
    rows = np.arange(len(X))
    typed = X.assign(seen=pd.Timestamp("2024-01-13") + pd.to_timedelta(rows * 37 % 300, "D"))
    typed = typed.assign(age=X["age"].round(2).mask(rows % 40 == 1), patient_id=rows % 7 * 1.0)
    written = typed.assign(
        age=typed["age"].where(rows % 40 != 1, -99).map("{:.2f}".format).str.replace(".", ","),
        seen=typed["seen"].dt.strftime("%d/%m/%Y"),
        size=typed["size"].astype(object),
    )
    model = whole_table_case.new().fit(written, y)
    assert model.schema_.missing == {"age": [-99]} and "patient_id" in model.schema_.interval
    if hasattr(model, "draw"):  # an imputer fills in only the codes that are declared
        model.set_params(schema={"missing": {"age": [-99]}}).fit(written, y)
    assert_same(whole_table_case, results(model, written), refit(whole_table_case, typed, y))


def test_free_text_is_text(whole_table_case, X, y):
    remarks = [f"remark {number} on the {city} visit" for number, city in enumerate(X["city"])]
    assert whole_table_case.new().fit(X.assign(remark=remarks), y).schema_.text == ["remark"]


def test_a_schema_can_be_inferred(case, X, y):
    table = X.assign(patient_id=np.arange(len(X)) + 1000)
    with pytest.warns(hetmix.HetmixWarning, match='Left out "patient_id"'):
        model = case.new(schema="infer").fit(table, y)
    assert model.schema_.id == "patient_id"
    assert_same(case, results(model, table), refit(case, table, y, schema=Schema.infer(table)))


def test_a_schema_may_name_columns_that_a_step_lacks(case, X, y, model):
    schema = Schema(nominal=["ward"], ratio=["kg"], missing={"kg": [0]}, vectors={"lab": "lab_"})
    assert_same(case, refit(case, X, y, schema=schema), results(model, X))
    with pytest.raises(HetmixError, match=f'Did you mean "{X.columns[0]}"'):
        case.new(schema={"ignore": [X.columns[0].upper()]}).fit(X, y)


def test_frames_that_come_back_keep_the_index(X, row_model):
    shifted = X.set_axis(X.index[::-1] + 100)
    if hasattr(row_model, "inverse_transform"):
        codes = row_model.transform(X)
        codes = codes.toarray() if hasattr(codes, "toarray") else codes
        assert row_model.inverse_transform(pd.DataFrame(codes, shifted.index)).index.equals(
            shifted.index
        )
    for method in filter(lambda name: hasattr(row_model, name), METHODS):
        found = getattr(row_model, method)(shifted)
        assert not isinstance(found, pd.DataFrame) or found.index.equals(shifted.index)


def test_new_rows_are_matched_as_a_files_are(case, X, row_model):
    sloppy = X.assign(**{name: X[name].str.upper() + " " for name in {"city", "smoker"} & {*X}})
    assert_same(case, results(row_model, sloppy.rename(columns=str.title)), results(row_model, X))


def test_drift_is_warned_of_as_by_the_command(X, row_model, hetmix_command):
    moved = X.assign(**{name: X[name] * 1000 for name in X.select_dtypes("number")})
    moved = moved.assign(**dict.fromkeys({"city", "smoker"} & {*X}, "Atlantis"))
    with collected_warnings() as in_python:
        results(row_model, moved)
    hetmix.save(row_model, "m.hetmix")
    moved.to_parquet("new.parquet")
    printed = hetmix_command("apply", "m.hetmix", "new.parquet", "-o", "out.csv").stderr
    assert in_python and printed.splitlines() == [f"warning: {line}" for line in in_python]


@pytest.mark.slow
def test_extreme_numbers_give_a_result_or_a_clear_error(case, X, y, model):
    if "age" not in X:
        pytest.skip("it takes no numbers")
    tiny = X.assign(age=X["age"] * 1e-309)
    huge = y if y.dtype.names else (y + np.cos(X.index)) * 1e200
    for attempt in (
        lambda: refit(case, tiny, y),
        lambda: refit(case, X, np.asarray(huge)),
        lambda: results(model, X.assign(age=1e160)),
    ):
        try:
            assert np.isfinite(attempt()).all(axis=None)
        except HetmixError as error:
            assert '"age"' in str(error) or "classes" in str(error)


@pytest.mark.slow
def test_tables_of_one_kind(case, y):
    X = data_for(case, missing=0)[0]
    numbers = X.select_dtypes("number").round()
    for table in (X.select_dtypes(exclude="number").astype(str), numbers, X.iloc[:, :1]):
        if table.shape[1]:
            assert np.isfinite(refit(case, table, y)).all(axis=None)
    if numbers.shape[1]:
        assert_same(case, refit(case, numbers.astype(int), y), refit(case, numbers, y))


def test_all_kinds_of_missing_value_are_one(case, X, y):
    missing = np.array([None, np.nan, pd.NA, pd.NaT], dtype=object)[np.arange(len(X)) % 4]
    cells = np.where(X.isna(), missing[:, None], X.to_numpy())
    schema = Schema(ordinal={"size": SIZES}) if "size" in X else None
    mixed = refit(case, pd.DataFrame(cells, columns=X.columns, dtype=object), y, schema=schema)
    assert np.isfinite(mixed).all(axis=None)
    assert_same(case, mixed, refit(case, X, y))


def test_constant_and_empty_columns_are_harmless(case, X, y, model):
    padded = X.assign(**{"one": 1.0, "same": "a", "empty": np.nan, "blank": None})
    before, after = results(model, X), refit(case, padded, y)
    assert_same(case, after[before.columns], before)


def test_an_unseen_level_is_not_a_missing_value(case, X, row_model):
    if "city" not in X:
        pytest.skip("it takes no levels")
    unseen, blank = (results(row_model, X.head(3).assign(city=cell)) for cell in ("Atlantis", None))
    assert np.isfinite(unseen).all(axis=None)
    if type(row_model).__module__.startswith("hetmix.encode"):
        assert not np.allclose(unseen, blank)


def test_columns_are_matched_by_name(case, X, row_model):
    shuffled = X[X.columns[::-1]].assign(extra="ignored")
    assert_same(case, results(row_model, shuffled), results(row_model, X))


def test_bad_columns_are_named(X, row_model):
    used = X.columns[row_model.get_support()] if hasattr(row_model, "get_support") else X.columns
    with pytest.raises(HetmixError, match=used[0]):
        results(row_model, X.drop(columns=used[0]))
    for name in X[used].select_dtypes("number"):
        for cell in ("72 kg", np.inf):
            with pytest.raises(HetmixError, match=name):
                results(row_model, X.head(2).assign(**{name: [1, cell]}))


def test_x_and_y_pair_by_position(case, X, y, model):
    labelled = pd.DataFrame if y.dtype.names else pd.Series
    others = labelled(y, index=-1 - np.arange(len(y)))
    assert_same(case, refit(case, X, others), results(model, X))
    with pytest.raises(HetmixError, match="same index labels in another order"):
        refit(case, X, labelled(y, index=X.index[::-1]))


def test_a_row_does_not_depend_on_its_company(case, X, row_model):
    together = results(row_model, X)
    for row in (0, 7, int(X.isna().any(axis=1).argmax())):
        assert_same(case, results(row_model, X.iloc[[row]]), together.iloc[[row]])


def test_units_and_origin_do_not_matter(case, X, y, model):
    numbers = X.select_dtypes("number")
    changed = X.assign(
        **(numbers * [1e-6, 1.8][: numbers.shape[1]] + [1e-3, -1e6][: numbers.shape[1]])
    )
    assert_same(case, refit(case, changed, y), results(model, X))


def test_spelling_does_not_matter(case, X, y, model):
    names = {"Oslo": "a", "Lima": "Z", "Pune": "é", "Cork": "0", "yes": "maybe", "no": "never"}
    changed = X.assign(**{c: X[c].map(names) for c in {"city", "smoker"} & {*X}})
    after, before = refit(case, changed, y), results(model, X)
    if list(after.columns) != list(before.columns):  # outputs named after levels move with them
        after, before = (np.sort(frame, axis=1) for frame in (after, before))
    assert_same(case, after, before)


def test_column_order_does_not_matter(case, X, y, model):
    before = results(model, X)
    assert_same(case, refit(case, X[X.columns[::-1]], y)[before.columns], before)


@pytest.mark.slow
def test_thread_count_does_not_matter(case, monkeypatch):
    for module in [module for name, module in sys.modules.items() if name.startswith("hetmix.")]:
        if "ROWS_WORTH_THREADS" in vars(module):
            monkeypatch.setattr(module, "ROWS_WORTH_THREADS", 1000)
    X, y = data_for(case, n_rows=case.n_rows_in_threads)
    both = []
    for n_threads in ("1", "2"):
        monkeypatch.setenv("OMP_NUM_THREADS", n_threads)
        both.append(results(case.new().fit(X, y), X.head(200)))
    assert_same(case, *both)


def test_input_is_not_modified(case, X, y):
    table, target = X.copy(deep=True), y.copy()
    refit(case, table, target)
    pd.testing.assert_frame_equal(table, X)
    assert (target == y).all()


def test_output_names_are_unique(case, X, y):
    if not hasattr(case.new(), "transform"):
        pytest.skip("it has no transform")
    first = X.columns[0]
    names = case.new().fit(X, y).get_feature_names_out()
    clashing = X.assign(**{name: X[first] for name in names[:3] if name not in X})
    model = case.new().fit(clashing, y)
    assert len(set(model.get_feature_names_out())) == model.transform(clashing).shape[1]


def test_only_columns_with_a_scale_are_features(case, X, y, model):
    plain = y["day"] if y.dtype.names else y
    table = X.assign(
        outcome=plain, patient=np.arange(len(X)), later=plain * 2, notes=[[1]] * len(X)
    )
    schema = Schema(target="outcome", id="patient", post_treatment=["later"], ignore=["notes"])
    before = results(model, X)
    assert_same(case, results(case.new(schema=schema).fit(table, y), X)[before.columns], before)


def test_row_weights_are_honoured_or_refused(case, X, y):
    weights = (np.arange(len(X)) % 3) * 1.0
    weighted = case.new(schema=Schema(weight="w"))
    if not has_fit_parameter(weighted, "sample_weight"):
        with pytest.raises(HetmixError, match="weight"):
            weighted.fit(X.assign(w=weights), y)
        return
    expected = results(case.new().fit(X, y, sample_weight=weights), X)
    found = results(weighted.fit(X.assign(w=weights), y), X)
    assert_same(case, found[expected.columns], expected)


@pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
def test_saved_models_give_identical_results_in_a_new_process(tmp_path):
    expected = {}
    for case in CASES:
        X, y = data_for(case)
        model = case.new().fit(X, y)
        hetmix.save(model, tmp_path / f"{case.name}.hetmix")
        expected[case.name] = X, results(model, X)
    (tmp_path / "expected.pickle").write_bytes(pickle.dumps(expected))
    script = (
        "import pickle, hetmix, pandas.testing\n"
        "from tests.contract.cases import results\n"
        "for name, (X, expected) in pickle.load(open('expected.pickle', 'rb')).items():\n"
        "    found = results(hetmix.load(f'{name}.hetmix'), X)\n"
        "    pandas.testing.assert_frame_equal(found, expected, check_exact=True, obj=name)\n"
    )
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True
    )
    assert run.returncode == 0, run.stderr.decode()
