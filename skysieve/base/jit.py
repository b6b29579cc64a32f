"""The one way in which loops are compiled."""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from skysieve.base.errors import SkysieveError

Function = TypeVar("Function", bound=Callable[..., Any])
_log = logging.getLogger(__name__)


def kernel(function: Function) -> Function:
    """Compile on first use and keep the code on disk: beside the source, or in the user's cache if that is read-only.

    Kernels release the GIL, so that the publisher runs meanwhile. They divide by zero as NumPy does.
    Numba notices a change only in a kernel's own file: after editing one that others call, delete the `*.nbi` files.
    """
    return _cached(function)


def lean_kernel(function: Function) -> Function:
    """The same for one that allocates nothing. It counts no references, which can cost more than its work."""
    return _cached(function, _nrt=False)


def inlined(function: Function) -> Function:
    """Compile a small helper into each kernel that calls it."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's own, but quicker to load from, and a full disk costs only the next start's time."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import all that it can compile, with SciPy. Compiled code needs only the allocator.
        rtsys.initialize(context)
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except OSError as error:
            # The index is written first, and may now name a file that an older release left.
            with suppress(OSError):
                Path(self._cache_file._index_path).unlink()
            _log.info("Compiled code is not kept in %s: %s", self.cache_path, error.strerror)


def _cached(function: Function, **options: bool) -> Function:
    compiled: Any = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    try:
        compiled._cache = _Cache(function)
    except RuntimeError as error:  # nothing is compiled yet: Numba has only looked for a folder
        raise SkysieveError(
            "There is nowhere to keep compiled code, since neither the installation nor the user's cache folder can "
            "be written. Set XDG_CACHE_HOME to a folder that can."
        ) from error
    return cast(Function, compiled)
