"""Model files come back whole, or are refused."""

import hashlib
import io
import json
import pickle
import random
import zipfile
from contextlib import suppress

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.model_selection import KFold

import hetmix
from hetmix import HetmixError
from hetmix._parse.frame import as_frame
from hetmix._persist import archive as _archive
from hetmix._persist.codec import decode, encode
from hetmix.cluster import KPrototypes
from hetmix.embed import GraphSpectralEmbedding
from hetmix.linear import GroupPenalty, OccurrenceRegressor
from tests.io.test_properties import damaged
from tests.tables import planted

X = planted(60, missing=0.05)[0]


@pytest.fixture(scope="module")
def model():
    return GraphSpectralEmbedding(2).fit(X)


@pytest.fixture
def file(model, tmp_path):
    hetmix.save(model, tmp_path / "m.hetmix")
    return tmp_path / "m.hetmix"


def members(file):
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite(file, parts, *, checksums=True):
    parts = {n: p if isinstance(p, bytes) else json.dumps(p).encode() for n, p in parts.items()}
    if checksums:
        del parts["checksums.json"]
        digests = {name: hashlib.sha256(part).hexdigest() for name, part in parts.items()}
        parts["checksums.json"] = json.dumps(digests)
    with zipfile.ZipFile(file, "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    return file


def edited(file, change, **options):
    parts = members(file)
    change(manifest := json.loads(parts["model.json"]))
    return rewrite(file, parts | {"model.json": manifest}, **options)


def test_a_model_comes_back_and_saves_to_the_same_bytes(model, file):
    loaded, before = hetmix.load(file), file.read_bytes()
    np.testing.assert_array_equal(loaded.transform(X), model.transform(X))
    assert loaded.get_params() == model.get_params()
    hetmix.save(loaded, file)
    assert file.read_bytes() == before


def test_every_kind_of_value_comes_back():
    plain = {1: [None, True, -np.inf, "é"], (2, "b"): (1.5, {"array": 0}), "big": 10**30}
    special = [np.array([["a", 1]], object), np.eye(2, dtype="f4"), sparse.csr_array(np.eye(2))]
    node = json.loads(json.dumps(encode([plain, *special], arrays := []), allow_nan=False))
    found, objects, floats, matrix = decode(node, arrays.__getitem__)
    assert (found, objects.tolist(), floats.dtype) == (plain, [["a", 1]], np.float32)
    assert (matrix != special[2]).nnz == 0


def visits():
    days = pd.to_timedelta(np.arange(len(X)) * 7, "D")
    seen = pd.Timestamp("2020-01-01") + days
    return X.assign(seen=seen, local=seen.tz_localize("Asia/Tokyo"), waited=days[::-1])


@pytest.mark.parametrize("form", [pd.DataFrame, pa.Table.from_pandas, pl.from_pandas])
def test_a_table_of_centres_is_saved_and_starts_the_same_fit(form, tmp_path):
    table = visits()
    centres = table.iloc[[0, 20, 40]].reset_index(drop=True)
    centres.loc[0, ["seen", "city", "age"]] = None
    model = KPrototypes(init=form(centres)).fit(table)
    hetmix.save(model, tmp_path / "m.hetmix")
    loaded = hetmix.load(tmp_path / "m.hetmix")
    np.testing.assert_array_equal(loaded.transform(table), model.transform(table))
    starts = [m._layout.read(as_frame(m.init)).data for m in (model, loaded)]
    np.testing.assert_equal(*starts)
    np.testing.assert_array_equal(loaded.fit(table).labels_, model.labels_)


def test_columns_from_an_index_and_spent_splits_are_saved(tmp_path):
    penalty, splits = GroupPenalty([X.columns[:2]]), KFold(3).split(X)
    model = OccurrenceRegressor(penalty, cv=splits)
    hetmix.save(model.fit(X, np.arange(len(X)) / 7), tmp_path / "m.hetmix")
    loaded = hetmix.load(tmp_path / "m.hetmix")
    assert (loaded.penalty.groups, loaded.cv) == ([list(X)[:2]], None)
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


def test_a_learned_frame_is_refused_since_it_would_come_back_changed(tmp_path):
    model = GraphSpectralEmbedding(2).fit(X)
    model.centres_ = X.head()
    with pytest.raises(HetmixError, match=r"model\.centres_: it is pandas's DataFrame"):
        hetmix.save(model, tmp_path / "m.hetmix")


def test_what_cannot_be_saved_leaves_no_file(tmp_path):
    for thing, message in [
        (PCA().fit(np.eye(3)), "sklearn's PCA"),
        (GraphSpectralEmbedding(), "not a fitted"),
    ]:
        with pytest.raises(HetmixError, match=message):
            hetmix.save(thing, tmp_path / "m.hetmix")
    assert not any(tmp_path.iterdir())


def test_a_cut_off_or_foreign_file(file):
    whole = file.read_bytes()
    for content in [*(whole[:n] for n in range(0, len(whole), 97)), pickle.dumps(1), b"a,b\n"]:
        file.write_bytes(content)
        with pytest.raises(HetmixError, match="damaged or cut off"):
            hetmix.load(file)
    with pytest.raises(HetmixError, match="No such file"):
        hetmix.load(file.with_name("absent"))


def test_an_altered_file(file):
    parts = members(file)
    array = parts["arrays/0.npy"]
    for change in (
        {"model.json": parts["model.json"].replace(b"Oslo", b"Rome")},
        {"arrays/0.npy": array[:-1] + bytes([array[-1] ^ 1])},
        {"extra": b""},
    ):
        with pytest.raises(HetmixError, match="altered"):
            hetmix.load(rewrite(file, parts | change, checksums=False))


def test_a_newer_file_asks_for_an_upgrade(model, file):
    for change, checksums in [
        (lambda manifest: manifest.update(version=2), False),
        (lambda manifest: manifest["model"].update({"class": "embed.Later"}), True),
        (lambda manifest: manifest["model"]["state"].update(later=1), True),
    ]:
        hetmix.save(model, file)
        with pytest.raises(HetmixError, match="Upgrade hetmix"):
            hetmix.load(edited(file, change, checksums=checksums))


def test_an_older_file_takes_defaults_and_passes_through_setstate(model, file, monkeypatch):
    def age(manifest):
        state = manifest["model"]["state"]
        del state["schema"]
        state["old_name_"] = state.pop("n_components_")

    def bring_up_to_date(self, state):
        state["n_components_"] = state.pop("old_name_")
        vars(self).update(state)

    monkeypatch.setattr(GraphSpectralEmbedding, "__setstate__", bring_up_to_date)
    loaded = hetmix.load(edited(file, age))
    assert (loaded.schema, loaded.n_components_) == (None, 2)
    np.testing.assert_array_equal(loaded.transform(X), model.transform(X))


@pytest.mark.parametrize("name", ["os.system", "builtins.eval", "table.Path", "io._model", "table"])
def test_only_listed_classes_are_built(file, name):
    with pytest.raises(HetmixError, match="does not have"):
        hetmix.load(edited(file, lambda manifest: manifest["model"].update({"class": name})))


def test_an_array_is_plain_and_of_its_stated_size(file):
    parts, objects, huge = members(file), io.BytesIO(), io.BytesIO()
    np.save(objects, np.array([{}]), allow_pickle=True)
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
    np.lib.format.write_array_header_1_0(huge, header)
    for array in (objects, huge):
        with pytest.raises(HetmixError, match="damaged"):
            hetmix.load(rewrite(file, parts | {"arrays/0.npy": array.getvalue()}))


@pytest.mark.parametrize("limit", ["MAX_MODEL_BYTES", "MAX_MANIFEST_BYTES"])
def test_the_size_limits_hold_for_saving_and_loading(model, file, monkeypatch, limit):
    monkeypatch.setattr(_archive, limit, 100)
    for act in (lambda: hetmix.save(model, file), lambda: hetmix.load(file)):
        with pytest.raises(HetmixError, match="the limit is"):
            act()


def test_damaged_bytes_are_refused_or_harmless(model, file):
    whole, draw = file.read_bytes(), random.Random(0)
    for _ in range(300):
        file.write_bytes(damaged(whole, draw))
        with suppress(HetmixError):
            assert (hetmix.load(file).transform(X[:3]) == model.transform(X[:3])).all()


def test_a_garbled_manifest_raises_nothing_but_hetmix_errors(file):
    parts, draw = members(file), random.Random(0)
    junk = [None, -1, "x", [], {}, {"array": 0}, {"array": 99}, {"dict": [1]}, {"float": "x"}]
    for _ in range(300):
        node = manifest = json.loads(parts["model.json"])
        while True:
            key = draw.choice(list(node) if isinstance(node, dict) else range(len(node)))
            if not (isinstance(node[key], dict | list) and node[key]) or draw.random() < 0.15:
                break
            node = node[key]
        node[key] = draw.choice(junk)
        with suppress(HetmixError):
            hetmix.load(rewrite(file, parts | {"model.json": manifest}))
