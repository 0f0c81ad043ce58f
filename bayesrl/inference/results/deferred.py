"""Arrays that are worked out only when something first reads them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing


@dataclass(eq=False)
class _Deferred(BackendArray):
    compute: Callable[[], np.ndarray]
    sizes: tuple[int, ...]

    def __post_init__(self) -> None:
        self.shape, self.dtype = self.sizes, np.dtype(float)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        support = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(
            key, self.shape, support, lambda x: self.compute()[x]
        )

    def __deepcopy__(self, memo: object) -> "_Deferred":
        return self


def deferred(compute: Callable[[], np.ndarray], coords: dict[str, np.ndarray]) -> xr.DataArray:
    """Label an array of floats without calling for it yet."""
    array = indexing.LazilyIndexedArray(_Deferred(compute, tuple(map(len, coords.values()))))
    return xr.DataArray(xr.Variable(list(coords), indexing.MemoryCachedArray(array)), coords)
