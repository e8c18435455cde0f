import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from hetmix import HetmixError, plot
from hetmix.graph import MarkovGraph


def chain(names):
    """Each column follows the one before it; the last falls as its neighbour rises."""
    values = np.random.default_rng(0).normal(size=(2000, len(names))).cumsum(1)
    values[:, -1] *= -1
    return pd.DataFrame(values, columns=names)


def test_arcs_join_the_columns_that_depend_on_each_other():
    ax = plot.feature_graph(MarkovGraph().fit(chain(list("abcd"))), ax=Figure().add_subplot())
    name_by_height = {text.get_position()[1]: text.get_text() for text in ax.texts}
    rising, falling = (
        {
            "".join(sorted(name_by_height[arc[end, 1]] for end in (0, -1)))
            for arc in arcs.get_segments()
        }
        for arcs in ax.collections[:2]
    )
    assert (rising, falling) == ({"ab", "bc"}, {"cd"})


def test_dollar_signs_start_no_formula():
    names = ["US$ or CA$", r"$\nonsense{$", "_hidden"]
    ax = plot.feature_graph(MarkovGraph().fit(chain(names)), ax=Figure().add_subplot())
    ax.figure.savefig(drawing := io.StringIO(), format="svg")
    assert "STIX" not in drawing.getvalue() and "Oblique" not in drawing.getvalue()
    assert len(ax.texts) == 3


def test_a_model_without_a_graph_is_refused():
    with pytest.raises(HetmixError, match="holds no feature graph"):
        plot.feature_graph(MarkovGraph())
