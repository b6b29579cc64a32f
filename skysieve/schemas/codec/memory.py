"""Raw memory access for kernels, so that they can work on packets where they lie.

Nothing here checks bounds: callers do. Avro's numbers are little-endian, like every machine that Numba supports.
"""

from collections.abc import Callable
from typing import Any, cast

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _loader(number_type: Any) -> Callable[[int], Any]:
    def load(typing_context: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pointer_type = context.get_value_type(number_type).as_pointer()
            return builder.load(builder.inttoptr(arguments[0], pointer_type), align=1)

        return number_type(types.int64), generate

    return cast(Callable[[int], Any], intrinsic(load))


def _storer(number_type: Any) -> Callable[[int, float], None]:
    def store(typing_context: Any, address: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            builder.store(arguments[1], builder.inttoptr(arguments[0], arguments[1].type.as_pointer()), align=1)

        return types.void(types.int64, number_type), generate

    return cast(Callable[[int, float], None], intrinsic(store))


def _copy(typing_context: Any, target: Any, source: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target, source = (builder.inttoptr(address, cgutils.voidptr_t) for address in arguments[:2])
        cgutils.raw_memcpy(builder, target, source, arguments[2], 1)

    return types.void(types.int64, types.int64, types.int64), generate


load_uint8, store_uint8 = _loader(types.uint8), _storer(types.uint8)
load_int64 = _loader(types.int64)
load_int8 = _loader(types.int8)
load_float32, store_float32 = _loader(types.float32), _storer(types.float32)
load_float64, store_float64 = _loader(types.float64), _storer(types.float64)
copy_bytes = cast(Callable[[int, int, int], None], intrinsic(_copy))
