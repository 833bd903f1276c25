"""Machine operations that Numba has no words for, in portable LLVM."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from survframe.kernels.threads import stop_if_abandoned

LANES = 8

_INT = ir.IntType(32)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


def _spread(builder: Any, value: Any) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, LANES), ir.Undefined)
    single = builder.insert_element(empty, value, _INT(0))
    return builder.shuffle_vector(single, empty, ir.Constant(ir.VectorType(_INT, LANES), None))


def _add_from_lane(_: Any, array: Any, start: Any, lane: Any, value: Any) -> Any:
    """Do `array[start + lane : start + LANES] += value` with one vector add and no branch."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(arguments[3].type, LANES)
        add = builder.fadd if array.dtype == types.float64 else builder.add
        node = builder.bitcast(
            _address(context, builder, signature, arguments), vector.as_pointer()
        )
        lanes = ir.Constant(ir.VectorType(ir.IntType(64), LANES), list(range(LANES)))
        chosen = builder.icmp_signed(">=", lanes, _spread(builder, arguments[2]))
        added = builder.select(chosen, _spread(builder, arguments[3]), ir.Constant(vector, None))
        builder.store(add(builder.load(node, align=8), added), node, align=8)

    return types.void(array, types.int64, types.int64, array.dtype), generate


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for the memory of `array.flat[index]` ahead of its use. A bad index does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = builder.bitcast(
            _address(context, builder, signature, arguments), cgutils.voidptr_t
        )
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [pointer, _INT(0), _INT(3), _INT(1)])

    return types.void(array, types.int64), generate


def _either(_: Any, condition: Any, yes: Any, no: Any) -> Any:
    """`yes if condition else no`, without the branch that x86 takes for a pair of floats."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        slots = cgutils.alloca_once(builder, ir.DoubleType(), size=2)
        builder.store(arguments[2], slots)
        builder.store(arguments[1], builder.gep(slots, [_INT(1)]))
        return builder.load(builder.gep(slots, [builder.zext(arguments[0], _INT)]))

    return types.float64(types.boolean, types.float64, types.float64), generate


def _of_bits(operation: Callable[[Any, Any], Any]) -> Callable[[Any], int]:
    def define(_: Any, word: Any) -> Any:
        return types.int64(types.int64), lambda _, builder, __, words: operation(builder, words[0])

    return intrinsic(define)  # type: ignore[no-any-return]


def _python_raises(_: Any) -> Any:
    """Let Python handle signals. If it raises, the kernel must return, and the error is pending."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        python = context.get_python_api(builder)
        state = python.gil_ensure()
        check = python.unserialize(python.serialize_object(stop_if_abandoned))
        result = python.call_function_objargs(check, ())
        python.decref(check)
        python.decref(result)
        python.gil_release(state)
        return cgutils.is_null(builder, result)

    return types.boolean(), generate


python_raises: Callable[[], bool] = intrinsic(_python_raises)
either: Callable[[Any, Any, Any], float] = intrinsic(_either)
add_from_lane: Any = intrinsic(_add_from_lane)
prefetch: Any = intrinsic(_prefetch)
count_ones = _of_bits(lambda builder, word: builder.ctpop(word))
leading_zeros = _of_bits(lambda builder, word: builder.ctlz(word, cgutils.false_bit))
trailing_zeros = _of_bits(lambda builder, word: builder.cttz(word, cgutils.false_bit))
