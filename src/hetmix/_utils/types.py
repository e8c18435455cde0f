"""Names for the array types used throughout."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

# The element types are left open, because NumPy's annotations lose them in most operations.
# Floats are float64 throughout.
FloatVector: TypeAlias = NDArray[Any]
FloatMatrix: TypeAlias = NDArray[Any]
IntVector: TypeAlias = NDArray[Any]
IntMatrix: TypeAlias = NDArray[Any]
BoolArray: TypeAlias = NDArray[np.bool_]
Level: TypeAlias = str | int | float | bool

# Both are negative, so that they index the last two rows of any per-level array.
MISSING = -1
UNSEEN = -2
