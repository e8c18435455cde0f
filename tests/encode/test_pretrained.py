"""Pretrained models, their cache, and columns of images."""

import json
import runpy
import select
import shutil
import socket
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from sklearn.metrics import adjusted_rand_score

import hetmix
from hetmix import HetmixError, HetmixWarning, Schema
from hetmix._pretrained import Pretrained, files, networks
from hetmix._pretrained.images import open_image
from hetmix._utils import listening
from hetmix.cluster import EmbeddingClustering
from hetmix.encode import PretrainedEncoder, TableEncoder
from hetmix.graph import MarkovGraph
from hetmix.linear import OccurrenceClassifier

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
MINILM, DINO = "sentence-transformers/all-MiniLM-L6-v2", "facebook/dinov2-small"


def on_hub(name):
    try:
        return files.model_files(name).folder
    except HetmixError as error:
        if "cannot be downloaded" not in str(error):
            raise
        pytest.skip(f"{name} cannot be downloaded")


def make_tiny(folder, seed=0):
    """A small vision transformer with random weights, which still tells colours apart."""
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = transformers.ViTConfig(num_hidden_layers=1, image_size=16, patch_size=8, **sizes)
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        transformers.ViTModel(config).save_pretrained(folder)
    settings = {"image_processor_type": "ViTImageProcessor", "size": 16}
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    return str(folder)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return make_tiny(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A file of 90 rows beside their photographs, which are red or blue as `sold` is."""
    folder, random = tmp_path_factory.mktemp("shop"), np.random.default_rng(0)
    (folder / "photos").mkdir()
    for row in range(90):
        pixels = random.integers(90, size=(12, 16, 3)) + 160 * np.eye(3)[row % 2 * 2]
        Image.fromarray(pixels.astype(np.uint8)).save(folder / "photos" / f"{row}.png")
    photos = [f"photos/{row}.png" for row in range(89)]
    table = {"photo": [*photos, None], "kg": random.normal(size=90), "sold": ["yes", "no"] * 45}
    pd.DataFrame(table).to_csv(folder / "shop.csv", index=False)
    return folder / "shop.csv"


@pytest.fixture
def embedded(monkeypatch, tmp_path):
    """The batches that reach a network, from an empty cache."""
    monkeypatch.setenv("HETMIX_CACHE", str(tmp_path / "cache"))
    batches, run = [], networks.EmbeddingNetwork.__call__
    spy = lambda self, cells: batches.append(cells) or run(self, cells)  # noqa: E731
    monkeypatch.setattr(networks.EmbeddingNetwork, "__call__", spy)
    return batches


def test_minilm_gives_the_mean_of_its_tokens():
    folder, texts = on_hub(MINILM), ["heart attack", "myocardial infarction", "a broken ankle bone"]
    encoder = PretrainedEncoder(MINILM)
    vectors = encoder.fit_transform(pd.DataFrame({"t": texts}))
    model = transformers.AutoModel.from_pretrained(folder)
    tokens = transformers.AutoTokenizer.from_pretrained(folder)(texts[0], return_tensors="pt")
    expected = model(**tokens).last_hidden_state[0].mean(0).detach().numpy()
    assert_allclose(vectors[0], expected / np.linalg.norm(expected), atol=1e-5)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2]
    assert encoder.revision_ == folder.name and len(folder.name) == 40


def test_an_embedding_is_added_where_words_cannot_tell():
    on_hub(MINILM)
    animals = "dog cat horse cow sheep goat pig lion tiger bear wolf fox deer rabbit mouse zebra"
    animals += " monkey camel otter whale eagle owl duck goose frog snake shark llama moose panda"
    towns = "paris london rome berlin madrid vienna oslo tokyo cairo lima delhi dublin lisbon"
    towns += " prague athens moscow seoul sydney boston chicago miami munich milan warsaw zurich"
    X = pd.DataFrame({"t": [*animals.split(), *towns.split()]})
    model = OccurrenceClassifier(schema={"models": {"t": MINILM}})
    model.fit(X, X["t"].isin(animals.split()))
    new = pd.DataFrame({"t": ["giraffe", "hamster", "toronto", "naples"]})
    assert model.predict(new).tolist() == [True, True, False, False]


def test_dinov2_gives_its_class_token(shop):
    from transformers.models.auto.image_processing_auto import AutoImageProcessor

    folder = on_hub(DINO)
    vectors = PretrainedEncoder(DINO).fit_transform(hetmix.read_table(shop)[["photo"]][:1])
    processor = AutoImageProcessor.from_pretrained(folder, backend="pil")
    with Image.open(shop.parent / "photos/0.png") as image, torch.no_grad():
        model = transformers.AutoModel.from_pretrained(folder)
        expected = model(**processor(image, return_tensors="pt")).pooler_output.numpy()
    assert_allclose(vectors, expected / np.linalg.norm(expected), atol=1e-5)


def test_each_content_is_embedded_once_in_batches(shop, tiny, embedded, tmp_path):
    shutil.copy(shop.parent / "photos/0.png", tmp_path / "copy.png")
    cells = [*(str(shop.parent / f"photos/{row % 5}.png") for row in range(10)), " ", None]
    X, bars = pd.DataFrame({"photo": [*cells, str(tmp_path / "copy.png")]}), []
    with listening(lambda *bar: bars.append(bar) or nullcontext(lambda: None)):
        vectors = PretrainedEncoder(tiny, batch_size=2).fit_transform(X)
    assert list(map(len, embedded)) == [2, 2, 1] and bars == [("Embedding 5 images", 3)]
    assert (vectors[0] == vectors[-1]).all() and vectors[:, -1].tolist() == [0] * 10 + [1, 1, 0]
    PretrainedEncoder(tiny, n_components=2).fit(X[::-1])
    assert len(embedded) == 3
    shutil.copy(shop.parent / "photos/7.png", tmp_path / "copy.png")
    PretrainedEncoder(tiny).fit(X)
    assert embedded[3:] == [[str(tmp_path / "copy.png")]]


def test_a_cache_that_cannot_be_written_only_warns(shop, tiny, monkeypatch):
    monkeypatch.setenv("HETMIX_CACHE", str(shop / "below_a_file"))
    with pytest.warns(HetmixWarning, match="set HETMIX_CACHE"):
        assert PretrainedEncoder(tiny).fit_transform(hetmix.read_table(shop)[:3]).shape[0] == 3


def test_images_are_one_node_and_one_voice(shop, tiny):
    X, schema = hetmix.read_table(shop), {"models": {"photo": tiny}}
    graph = MarkovGraph(schema=schema).fit(X).graph_
    assert list(graph.columns) == list(X) and graph.weights[0, 2] > 5 * graph.weights[0, 1]
    group = np.arange(90) // 30
    X = X[["photo"]].assign(a=group.astype(str), b=group + X["kg"] / 9, c=group**2 + X["kg"] / 9)
    labels = EmbeddingClustering(3, schema=schema).fit(X).labels_
    assert adjusted_rand_score(group, labels) > 0.9


def test_a_table_encoder_takes_it_by_name_or_by_scale(shop, tiny):
    X, encoder = hetmix.read_table(shop), PretrainedEncoder(tiny, n_components=3)
    by_name, by_scale = TableEncoder({"photo": encoder}), TableEncoder(image=encoder)
    assert_allclose(by_name.fit_transform(X), by_scale.fit_transform(X))
    assert by_name.blocks_["photo"] == slice(0, 4)


def test_commands_go_from_a_file_to_new_rows(shop, tiny, hetmix_command, tmp_path):
    hetmix_command(
        "analyze", shop, "--target", "sold", "--pretrained", f"photo={tiny}", "-o", "out"
    )
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["scales"]["photo"] == "image" and summary["selected"] == ["photo"]
    assert "photos/" not in (tmp_path / "out/report.html").read_text("utf-8")
    shutil.copytree(shop.parent, tmp_path / "moved")
    hetmix_command("apply", "out/model.hetmix", "moved/shop.csv", "-o", "new.csv")
    assert pd.read_csv("new.csv")["cluster"].equals(pd.read_csv("out/rows.csv")["cluster"])


def test_without_a_model_images_are_left_out_and_the_option_is_named(shop, monkeypatch):
    monkeypatch.delattr(files, "_downloaded")
    X = hetmix.read_table(shop)
    schema = Schema.infer(X)
    assert schema.image == ["photo"] and schema.id is None
    assert (
        '--pretrained "photo=facebook/dinov2-small"'
        in hetmix.analyze(X).summary["left_out"]["photo"]
    )
    for given in (None, {"image": ["photo"]}):
        with pytest.warns(HetmixWarning, match='Left out "photo".*models='):
            assert "photo" not in TableEncoder(schema=given).fit(X).blocks_
        with pytest.raises(HetmixError, match="need a pretrained model"):
            TableEncoder(schema=given).fit(X[["photo"]])


def test_bad_images_are_reported_together_before_any_work(shop, tiny, embedded, tmp_path):
    good = (shop.parent / "photos/0.png").read_bytes()
    (tmp_path / "good.png").write_bytes(good)
    (tmp_path / "cut.png").write_bytes(good[:200])
    (tmp_path / "words.png").write_text("not an image")
    (tmp_path / "folder.png").mkdir()
    Image.new("1", (9000, 9000)).save(tmp_path / "huge.png")
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.png"
        problems = {"absent.png": "does not exist", "cut.png": "is damaged or cut off"}
        problems |= {"words.png": "is damaged", "folder.png": "is not a file"}
        problems |= {"huge.png": "is too large", url: "is a URL"}
        pd.DataFrame({"photo": ["good.png", *problems], "x": 1}).to_csv(
            tmp_path / "t.csv", index=False
        )
        with pytest.raises(HetmixError, match="in 6 rows") as caught:
            PretrainedEncoder(tiny).fit(hetmix.read_table(tmp_path / "t.csv"))
        assert not select.select([server], [], [], 0)[0] and not embedded
    for line, (cell, problem) in enumerate(problems.items(), 3):
        assert f'line {line}, column "photo": "{cell}" {problem}' in str(caught.value)


def test_images_are_opened_as_a_viewer_shows_them(tmp_path):
    def reopened(image, **options):
        image.save(tmp_path / "image.png", **options)
        return np.asarray(open_image(str(tmp_path / "image.png")))

    turned = Image.Exif()
    turned[0x0112] = 6
    assert reopened(Image.new("L", (4, 2)), exif=turned).shape == (4, 2, 3)
    assert reopened(Image.new("L", (4, 2)), exif=b"Exif\0\0MM\0*\xff\xff").shape == (2, 4, 3)
    assert (reopened(Image.new("RGBA", (2, 2))) == 255).all()
    deep = Image.fromarray(np.array([[0, 1000, 5000]], np.uint16))
    assert reopened(deep)[0, :, 0].tolist() == [0, 51, 255]
    assert reopened(Image.new("L", (5000, 1))).shape == (1, 16, 3)


def test_a_saved_model_refuses_other_weights(shop, tmp_path):
    folder, X = make_tiny(tmp_path / "model"), hetmix.read_table(shop)
    model = OccurrenceClassifier(schema={"models": {"photo": folder}})
    hetmix.save(model.fit(X[["photo", "kg"]], X["sold"]), tmp_path / "model.hetmix")
    loaded = hetmix.load(tmp_path / "model.hetmix")
    assert (loaded.predict_proba(X) == model.predict_proba(X)).all()
    assert loaded.score(X, X["sold"]) > 0.95
    make_tiny(tmp_path / "model", seed=1)
    with pytest.raises(HetmixError, match="has other weights"):
        loaded.predict(X)
    shutil.rmtree(folder)
    with pytest.raises(HetmixError, match="does not exist"):
        loaded.predict(X)


def test_a_hub_cache_that_lacks_the_pooling_is_refused(tmp_path, monkeypatch):
    make_tiny(folder := tmp_path / "abc123")
    (folder / "1_Pooling").mkdir(exist_ok=True)
    (pooling := folder / "1_Pooling" / "config.json").write_text('{"pooling_mode_cls_token": true}')
    monkeypatch.setattr("hetmix._pretrained.files._downloaded", lambda *arguments: folder)
    model = Pretrained.named("some/model", "photo", "image")
    pooling.unlink()
    with pytest.raises(HetmixError, match="other weights or settings"):
        model.embed([])


def test_no_code_and_no_pickle_of_a_model_is_run(shop, tiny, tmp_path):
    folder, X = shutil.copytree(tiny, tmp_path / "model"), hetmix.read_table(shop)[:2]
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.A", "AutoModel": "own.B"}}
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(HetmixError, match="code of its own, which is never run"):
        PretrainedEncoder(folder).fit(X)
    assert not (tmp_path / "ran").exists()
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(HetmixError, match="can run code"):
        PretrainedEncoder(folder).fit(X)


def test_a_gpu_that_this_computer_lacks_is_not_available(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    devices = map(networks.available_device, ["auto", "cpu", "cuda:0", "cuda:1"])
    assert list(devices) == ["cuda", "cpu", "cuda:0", None]


def test_errors_say_what_to_do(shop, tiny, monkeypatch):
    X = hetmix.read_table(shop)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(HetmixError, match=r"cannot be downloaded.*hf download nobody/nothing"):
        PretrainedEncoder("nobody/nothing").fit(X)
    with pytest.raises(HetmixError, match="device must be"):
        PretrainedEncoder(tiny, device="gpu").fit(X)
    with pytest.raises(HetmixError, match=r"does not read\. Name another"):
        TableEncoder(schema={"models": {"sold": tiny}, "ignore": ["photo"]}).fit(X)
    with pytest.raises(HetmixError, match="list the column under text or image"):
        Schema(ratio=["kg"], models={"kg": tiny})
    monkeypatch.setattr(files, "find_spec", lambda name: None)
    with pytest.raises(HetmixError, match=r'pip install "hetmix\[pretrained\]"'):
        PretrainedEncoder(tiny).fit(X)


def test_the_example_measures_what_photographs_add(shop, tiny, tmp_path, monkeypatch):
    X = pd.read_csv(shop)
    log_price = 12 + (X["sold"] == "yes") + X["kg"] / 9
    houses = {"zipcode": np.arange(90) // 30, "price": np.exp(log_price), "log_price": log_price}
    X[["photo"]].assign(**houses).to_csv(shop.parent / "houses.csv", index=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["", str(shop.parent / "houses.csv"), tiny])
    variables = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "price_houses.py"))
    assert variables["with_photos"].mean() > 0.8 and variables["without"].mean() < 0.1
    assert variables["result"].summary["selected"] == ["photo"]
