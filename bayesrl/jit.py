"""Numba compilation with the package's settings, and threads to run the result on."""

import hashlib
import os
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from inspect import ismodule
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.extending import register_jitable
from threadpoolctl import ThreadpoolController

from bayesrl.errors import BayesrlError

_imported_at = time.time()
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


@cache
def _digest(module: str) -> str:
    """Hash a module's source and constants, and those of the package's modules that it uses."""
    names = vars(sys.modules[module])
    sources = (v.__name__ if ismodule(v) else getattr(v, "__module__", "") for v in names.values())
    used = {name for name in sources if str(name).startswith(f"{__package__}.")}
    file = Path(names["__file__"])
    # A file edited since the import is not the code that runs, and must not vouch for it.
    edited = _imported_at < file.stat().st_mtime <= time.time()
    parts = [
        _imported_at if edited else file.read_bytes(),
        [value for name, value in names.items() if name.isupper() and type(value) in (int, float)],
        [_digest(name) for name in sorted(used - {module})],
    ]
    return hashlib.sha256(repr(parts).encode()).hexdigest()


class _PackageCache(FunctionCache):
    """Numba watches only a function's own file, so an edited callee would run stale."""

    def _index_key(self, sig: Any, codegen: Any) -> tuple[Any, ...]:
        return (*super()._index_key(sig, codegen), _digest(self._py_func.__module__))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # a full disk, or a damaged index that cannot be replaced
            super().save_overload(sig, data)


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function on first use, cached on disk and free of the interpreter lock."""
    dispatcher: Any = numba.njit(nogil=True, **_OPTIONS, **options)(function)
    with suppress(RuntimeError):  # no folder can be written to, so every run compiles
        dispatcher._cache = _PackageCache(function)
    return dispatcher


def compiled_in_place(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that allocates nothing, which spares it atomic reference counts."""
    return compiled(function, _nrt=False, **options)


def compiled_helper(function: Callable[..., Any], **options: Any) -> Any:
    """Offer compiled code an in-place function, which Python itself runs uncompiled.

    An entry from Python can take longer to compile than the function does.
    """
    return register_jitable(_nrt=False, **_OPTIONS, **options)(function)


def compiled_inline(function: Callable[..., Any]) -> Any:
    """Compile a helper into its callers, which spares copying its arguments."""
    return compiled_helper(function, forceinline=True)


def available_cores() -> int:
    """Count the cores that this process may use; ``BAYESRL_CORES`` overrides the count."""
    stated = os.environ.get("BAYESRL_CORES", "").strip().lower()
    if stated.isdecimal():
        return max(1, int(stated))
    if stated not in ("", "all"):
        raise BayesrlError(f"BAYESRL_CORES is {stated!r}. Set it to a whole number, or to all.")
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def thread_map[T, R](
    function: Callable[[T], R], items: Iterable[T], cores: int | None = None
) -> list[R]:
    """Apply a function that releases the interpreter lock to each item, keeping their order."""
    workers, items = cores or available_cores(), list(items)
    # BLAS would crowd these threads with its own, and rounds differently with their number.
    with _thread_pools().limit(limits=1, user_api="blas"):
        if min(workers, len(items)) <= 1:
            return [function(item) for item in items]
        with ThreadPoolExecutor(workers) as pool:
            return list(pool.map(function, items))


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
