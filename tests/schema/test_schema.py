"""The form of a schema, and of its file."""

import numpy as np
import pytest

from hetmix import HetmixError, Schema
from hetmix._schema.queries import held_out, with_scales
from hetmix._schema.schema import as_schema


def test_every_form_of_schema_is_the_same(tmp_path):
    fields = {"nominal": ["é"], "ordinal": {"stage": [1, 2]}, "missing": [-99], "target": "é"}
    schema = Schema(**fields | {"ordinal": {"stage": np.array([1, 2])}, "nominal": ("é",)})
    schema.save(file := tmp_path / "schema.json")
    assert as_schema(fields) == as_schema(file) == as_schema(str(file)) == schema
    file.write_bytes(file.read_text("utf-8").encode("utf-8-sig"))
    assert Schema.load(file) == schema


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"nominl": []}', 'no key "nominl". Did you mean "nominal"'),
        ('{"ratio": "age"}', "ratio must be a list"),
        ('{"ratio": ["a", "a"]}', 'lists "a" twice'),
        ('{"ratio": ["a"], "nominal": ["a"]}', "under both nominal and ratio"),
        ('{"target": "a", "ignore": ["a"]}', "under both ignore and target"),
        ('{"ordinal": {"a": [[1]]}}', "must be text, a number"),
        ('{"task": "ranking"}', "binary, multiclass.* regression"),
        ('{"formats": "dd/mm/yyyy"}', "a date pattern"),
        ('{"formats": "%Q"}', "a date pattern"),
        ('{"ratio": [], "ratio": []}', "stands twice"),
        ('{"version": 2}', "Upgrade hetmix"),
        ('{\n"ratio": [,]}', "line 2: not valid JSON"),
        ("[]", "a JSON object"),
        ("[" * 100_000, "not a schema file"),
    ],
    ids=lambda value: value[:30],
)
def test_a_wrong_file_gets_its_cause(tmp_path, text, message):
    (tmp_path / "schema.json").write_text(text)
    with pytest.raises(HetmixError, match=message):
        Schema.load(tmp_path / "schema.json")


def test_roles_are_held_out_except_the_treatment_and_a_group_with_a_scale():
    schema = Schema(target="y", id="i", group="g", weight="w", treatment="t", post_treatment=["p"])
    assert held_out(schema) == {"y", "i", "g", "w", "p"}
    assert held_out(with_scales(schema, {"g": "nominal"})) == {"y", "i", "w", "p"}


def test_a_new_scale_replaces_the_old_one():
    schema = Schema(ordinal={"a": [1, 2]}, ignore=["b"], id="c")
    changed = with_scales(schema, {"a": "ignore", "b": "ratio", "c": "nominal"})
    assert changed == Schema(nominal=["c"], ratio=["b"], ignore=["a"])
