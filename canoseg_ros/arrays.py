"""Names for the array types that cross module borders."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

# OpenCV's and Numba's stubs lose the element type, so these document it instead of enforcing it.
Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = Array
Image: TypeAlias = Array  # (height, width, 3) uint8, blue first
