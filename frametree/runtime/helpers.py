"""Teach numba to call a helper, at the least cost in compile time. Importing this imports numba.

numba optimises each function that it meets and makes machine code of it, and then does both again
within every caller. Helpers call each other ten deep, so most of that work is thrown away. Here a
helper is only translated, and is optimised when it has been linked into a kernel.
"""

import functools
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.imputils import lower_builtin
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global


class _ForLinking(JITCodeLibrary):
    """A helper's LLVM code, which is never run by itself."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _HelperFlags(compiler.Flags):
    """numba looks up each operator by the compiler's flags, which it compares one at a time.

    Helpers' flags differ only in whether the helper is inlined, so only that is compared.
    """

    def __hash__(self) -> int:
        return hash(self.forceinline)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _HelperFlags) and self.forceinline == other.forceinline


def register(
    function: Callable[..., Any], body: Callable[..., Any], options: dict[str, Any]
) -> None:
    """Where compiled code calls `function`, run `body`, compiled with these `njit` options."""

    @functools.cache
    def translated(argument_types: tuple[Any, ...]) -> Any:
        return _translate(body, argument_types, options)

    def signature_of(*argument_types: Any) -> Any:
        # A constant has a type of its own, for which the helper would be translated again.
        return translated(tuple(map(types.unliteral, argument_types))).signature

    def emit_call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = translated(signature.args)
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, args)

    define(function, signature_of, emit_call)


def define(
    function: Callable[..., Any], signature_of: Callable[..., Any], emit: Callable[..., Any]
) -> None:
    """Give numba a function's signature, from its arguments' types, and the code for a call."""

    class Typing(AbstractTemplate):
        key = function

        def generic(self, args: Any, kws: Any) -> Any:
            return signature_of(*args, **kws)

    infer_global(function, types.Function(Typing))
    lower_builtin(function, types.VarArg(types.Any))(emit)


def _translate(
    body: Callable[..., Any], argument_types: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    """numba's record of a function in LLVM's language, with no machine code."""
    flags = cpu_target.options.parse_as_flags(_HelperFlags(), options | {"nopython": True})
    flags.no_compile = True
    flags.no_cpython_wrapper = True
    context = cpu_target.target_context
    library = _ForLinking(context.codegen(), body.__name__)
    return compiler.compile_extra(
        cpu_target.typing_context, context, body, argument_types, None, flags, {}, library
    )
