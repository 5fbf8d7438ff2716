"""Names for the kinds of numpy array that pass between stages."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Complexes: TypeAlias = NDArray[np.complexfloating[Any, Any]]
Integers: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]
Record: TypeAlias = Any
"""One element of a structured array; the dtype beside each use names its fields."""
Records: TypeAlias = NDArray[Any]


def record_type(**formats: Any) -> np.dtype[Any]:
    """A structured dtype whose fields are attributes, in kernels and in plain Python alike."""
    return np.dtype((np.record, np.dtype(list(formats.items()), align=True)))
