"""What each column of a table is: its scale, and its role."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from hetmix._schema.infer import infer_schema
from hetmix._schema.keys import KEYS, normalized
from hetmix._schema.queries import as_dict
from hetmix._schema.scales import SCALES
from hetmix._utils import HetmixError, Level, quote, replacing, suggest

FORMAT_VERSION = 1
INFER = "infer"

T = TypeVar("T")


def _with_every_scale(cls: type[T]) -> type[T]:
    """Give the class a field for each scale that it does not spell out."""
    for name in (name for name in SCALES if name not in cls.__annotations__):
        cls.__annotations__[name] = Sequence[str]
        setattr(cls, name, ())
    return cls


@dataclass(frozen=True, kw_only=True, repr=False)
@_with_every_scale
class Schema:
    """The scale and role of a table's columns. Each parameter is optional, and an attribute too.

    Parameters
    ----------
    nominal, ordinal : list of str, or dict of str to list
        Columns of labels, or a map from each to its levels (from low to high for `ordinal`).
    interval, ratio, text, datetime : list of str
        Columns on those scales.
    image : list of str
        Columns of paths, relative to the table's file. Each is a feature if it has a model.
    models : dict of str to str
        A pretrained model for a column of text or images: its name on Hugging Face, or a folder.
    tags : list of str
        Columns with several labels in a cell, such as ``"Bus, Train"``.
    ignore, post_treatment : list of str
        Columns that reach no model.
    baseline : list of str
        Columns that were measured before treatment. Only these adjust a trial's effect.
    subgroups : list of str
        Columns, measured before treatment, within whose levels a trial's effect is shown.
    describe : list of str
        Columns that are shown in the clusters' profiles, and shape neither them nor any model.
    keep : list of str
        Columns that no guess may leave out, make the group, or find missing codes in.
    target, id, group, weight, treatment : str
        The outcome; the identifier, copied to outputs; the patient or customer whose rows stay
        together in every resample; row weights; a trial's arm.
    event : str
        Whether follow-up ended in the event, which makes the target a censored time. It is never
        a feature. Unless it holds 0 and 1 or the like, `positive_class` names the event.
    entry : str
        When a row's follow-up starts, on the scale of the censored time.
    competing : label
        A yes-or-no column, or a label of the `event` column, for an event that rules out the one
        of interest.
    exposure : str
        The time or size over which a count or an amount arose. It is never a feature.
    time : str
        The column that orders the rows. Every split then trains on the past and tests on what
        follows. It stays a feature.
    visit : str
        The occasion of a repeated measurement in a trial.
    weight_kind : {"sampling", "frequency"}
        Whether the weights come from a survey's design, which is the default, or count equal rows.
    observational : bool
        True if the treatment was not randomised.
    task : {"binary", "multiclass", "ordinal", "regression", "count", "amount", "survival"}
        What kind of outcome the target is. A count or an amount is never negative.
    positive_class, control : label
        The event of interest, and the reference arm.
    horizon : float
        For a trial with a censored time, the time up to which the arms' means are compared.
    missing : list, or dict of str to list
        Codes for a missing value, for all columns or by column.
    formats : str, or dict of str to str
        How numbers (such as ``"1.234,5"``) or dates (such as ``"%d/%m/%Y"``) are spelled.
    views, vectors : dict of str to list or str
        Named sets of columns, each a list or a prefix. A selector picks columns inside a view,
        whereas a vector's columns are one feature.
    column_labels : dict of str to str
        What each column is called in full: a file's variable label, or a question's wording.
    reasons : dict of str to str
        Why `infer` took each column as it did. Not stored in schema files.
    guessed_codes : dict of str to list
        The `missing` codes that `infer` found, which imputers leave as they are. Not stored in
        schema files, whose codes all count as declared.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"pain": ["low", "high", "medium"], "kg": [61.5, 80.0, 72.3]})
    >>> Schema.infer(table)
    Schema(ordinal={'pain': ['low', 'medium', 'high']}, ratio=['kg'])
    """

    target: str | None = None
    event: str | None = None
    entry: str | None = None
    competing: Level | None = None
    exposure: str | None = None
    task: str | None = None
    nominal: Sequence[str] | Mapping[str, Sequence[Level] | None] = ()
    ordinal: Sequence[str] | Mapping[str, Sequence[Level] | None] = ()
    interval: Sequence[str] = ()
    ratio: Sequence[str] = ()
    text: Sequence[str] = ()
    datetime: Sequence[str] = ()
    tags: Sequence[str] = ()
    image: Sequence[str] = ()
    ignore: Sequence[str] = ()
    id: str | None = None
    group: str | None = None
    time: str | None = None
    visit: str | None = None
    weight: str | None = None
    weight_kind: str | None = None
    treatment: str | None = None
    observational: bool | None = None
    baseline: Sequence[str] = ()
    subgroups: Sequence[str] = ()
    post_treatment: Sequence[str] = ()
    describe: Sequence[str] = ()
    keep: Sequence[str] = ()
    positive_class: Level | None = None
    control: Level | None = None
    horizon: float | None = None
    missing: Sequence[Level] | Mapping[str, Sequence[Level]] = ()
    formats: str | Mapping[str, str] | None = None
    views: Mapping[str, Sequence[str] | str] = field(default_factory=dict)
    vectors: Mapping[str, Sequence[str] | str] = field(default_factory=dict)
    models: Mapping[str, str] = field(default_factory=dict)
    column_labels: Mapping[str, str] = field(default_factory=dict)
    reasons: Mapping[str, str] = field(default_factory=dict, compare=False)
    guessed_codes: Mapping[str, Sequence[Level]] = field(default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        for key, value in normalized({key: getattr(self, key) for key in KEYS}).items():
            object.__setattr__(self, key, value)

    def __repr__(self) -> str:
        return f"Schema({', '.join(f'{k}={v!r}' for k, v in as_dict(self).items())})"

    @classmethod
    def infer(cls, data: Any, *, target: str | None = None, schema: Any = None) -> "Schema":
        """Guess the scale of each column of `data` that `schema` leaves open, with a reason.

        Parameters
        ----------
        data : table
            The rows to judge the columns by.
        target : str, optional
            The column to predict.
        schema : Schema, dict or path, optional
            What is known already, and is not guessed.
        """
        return infer_schema(data, as_schema(schema), target)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Schema":
        """Read a schema file.

        Parameters
        ----------
        path : str or path
            The schema file, in JSON.
        """
        try:
            text = Path(path).expanduser().read_bytes()
            return from_dict(json.loads(text, object_pairs_hook=_without_repeats))
        except OSError as error:
            raise HetmixError(f"Cannot read the schema {path}: {error.strerror}.") from error
        except json.JSONDecodeError as error:
            raise HetmixError(
                f"{path}, line {error.lineno}: not valid JSON ({error.msg})."
            ) from None
        except HetmixError as error:
            raise HetmixError(f"{path}: {error}") from None
        except (ValueError, RecursionError):
            raise HetmixError(f"{path} is not a schema file, which is JSON text.") from None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a schema file, atomically.

        Parameters
        ----------
        path : str or path
            The schema file, in JSON.
        """
        content = {"version": FORMAT_VERSION, **as_dict(self)}
        with replacing(path) as draft:
            draft.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", "utf-8")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    content: dict[str, Any] = {}
    for key, value in pairs:
        if key in content:
            raise HetmixError(f"The key {quote(key)} stands twice. Keep one.")
        content[key] = value
    return content


def from_dict(content: Any) -> Schema:
    if not isinstance(content, Mapping):
        raise HetmixError('A schema is a JSON object, such as {"nominal": ["sex"]}.')
    content = dict(content)
    if (version := content.pop("version", 1)) != FORMAT_VERSION:
        raise HetmixError(
            f"The schema has format version {version!r}, and this hetmix reads version "
            f"{FORMAT_VERSION}. Upgrade hetmix."
        )
    for key in content:
        if key not in KEYS:
            raise HetmixError(f"A schema has no key {quote(key)}. {suggest(key, KEYS)}")
    return Schema(**content)


def as_schema(schema: Any) -> Schema:
    """A schema from any form that users may pass: None, a Schema, a dict or a file's path.

    "infer" gives nothing, as None does. An estimator that gets it then infers the rest.
    """
    if isinstance(schema, Schema):
        return schema
    if schema is None or is_inferred(schema):
        return Schema()
    if isinstance(schema, str | os.PathLike):
        return Schema.load(schema)
    if isinstance(schema, Mapping):
        return from_dict(schema)
    raise HetmixError(f"schema must be a Schema, a dict or a path, not {type(schema).__name__}.")


def is_inferred(schema: Any) -> bool:
    return isinstance(schema, str) and schema == INFER
