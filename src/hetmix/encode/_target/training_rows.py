"""Code the rows of a file with an encoder that learns from their own target."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from hetmix._parse import Frame
from hetmix._stream import Stream
from hetmix._table import has_outcome, in_pieces, labelled_frames, training_table


def training_codes(encoder: Any, frames: Stream[Frame]) -> tuple[Stream[pd.DataFrame], int]:
    """Fit the encoder, and give every row's codes and the number of rows that were fitted.

    A row is coded without its own target. A row without a target is coded as a new one.
    """
    schema = encoder.schema
    rows, code_training = encoder._fit_for_training(*labelled_frames(frames, schema), None)
    model = encoder._without_rows()
    names = encoder.get_feature_names_out()

    def results(frame: Frame) -> Iterator[pd.DataFrame]:
        is_known = has_outcome(frame, schema)
        table = model._read(frame)
        labelled = frame if is_known.all() else frame.take(np.flatnonzero(is_known))
        training = training_table(model._layout, labelled)
        n_before = np.append(0, np.cumsum(is_known))

        def coded(span: slice) -> pd.DataFrame:
            values = np.empty((span.stop - span.start, len(names)))
            known_rows = slice(n_before[span.start], n_before[span.stop])
            values[is_known[span]] = code_training(training.take(known_rows))
            other_rows = span.start + np.flatnonzero(~is_known[span])
            values[~is_known[span]] = model.transform(table.take(other_rows))
            return pd.DataFrame(values, columns=names, copy=False)

        return in_pieces(coded, model, frame)

    return frames.split(results), rows.count.n_rows
