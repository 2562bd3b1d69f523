"""The header of a `.npy` file, read without trusting what it claims."""

import io
import math
import tokenize
from typing import IO, Any, NamedTuple

import numpy as np

#: NumPy refuses headers past 10,000 bytes, but only once it has read them.
_MAX_HEADER_BYTES = 10_240


class Header(NamedTuple):
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype[Any]
    #: The number of bytes before the data.
    size: int

    @property
    def data_size(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def read_header(file: IO[bytes]) -> Header:
    """The header at the start of `file`, which is left at some later place."""
    start = io.BytesIO(file.read(_MAX_HEADER_BYTES))
    major, _ = np.lib.format.read_magic(start)
    read = (
        np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
    )
    try:
        shape, fortran_order, dtype = read(start)
    except (SyntaxError, TypeError, tokenize.TokenError) as error:
        raise ValueError(f"its array header cannot be parsed ({error})") from error
    if any(side < 0 for side in shape):
        raise ValueError(f"its array header claims the shape {shape}")
    return Header(shape, fortran_order, dtype, start.tell())
