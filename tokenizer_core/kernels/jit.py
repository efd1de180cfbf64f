"""The decorators that compile kernels.

Kernels allocate nothing, count no references and take no negative index: Python hands them every
array, sized for the worst case. Pages that are never touched cost no memory.

This file and pinning.py use numba's internals. Each use says what it buys, measured on one thread,
and has a test in tests/test_numba_internals.py.
"""

from collections.abc import Callable
from typing import Any

import numba
import xxhash
from numba.core import (
    caching,
    compiler,
    compiler_machinery,
    ir,
    serialize,
    typed_passes,
    types,
)

from tokenizer_core.files.code import code_hash
from tokenizer_core.kernels import cache

_BOUNDS_CHECKED = bool(getattr(numba.config, "BOUNDSCHECK", False))


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class _UnsignedIndexes(compiler_machinery.FunctionPass):
    """Spares every array access the three instructions that would handle a negative index.

    Splitting, training and encoding are 1.4 times as fast for it.
    """

    _name = "tokmill_unsigned_indexes"

    def __init__(self) -> None:
        compiler_machinery.FunctionPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        for node, signature in list(state.calltypes.items()):
            if isinstance(node, ir.SetItem) or getattr(node, "op", None) == "getitem":
                array, index, *value = signature.args
                if isinstance(array, types.Array) and isinstance(index, types.Integer):
                    del state.calltypes[node]
                    state.calltypes[node] = signature.replace(args=(array, types.uintp, *value))
        return True


class _Compiler(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.add_pass_after(_UnsignedIndexes, typed_passes.NoPythonSupportedFeatureValidation)
        pipeline.finalize()
        return [pipeline]


class _KernelCache(caching.NullCache):
    """One checked file per signature.

    numba's own cache misses changes to a callee in another file, fails on a truncated file, and
    sets up the whole compiler before it loads anything, which adds 0.13 s to each start.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._module, self._name = function.__module__, function.__name__

    def _file(self, signature: Any, codegen: Any) -> str:
        # A kernel holds its callees' code. The driver finds one by the class of its tables.
        tables = (kind.instance_class for kind in signature if hasattr(kind, "instance_class"))
        code = code_hash(self._module, *(kind.__module__ for kind in tables))
        key = [code, tuple(signature), codegen.magic_tuple(), numba.__version__, _BOUNDS_CHECKED]
        return f"kernel-{self._name}-{xxhash.xxh3_64_hexdigest(str(key).encode())}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        stored = cache.load(self._file(signature, context.codegen()))
        return stored and compiler.CompileResult._rebuild(context, *stored)

    def save_overload(self, signature: Any, result: Any) -> None:
        cache.store(self._file(signature, result.codegen), serialize.dumps(result._reduce()))


_njit: Any = numba.njit  # Its stubs list only some of its options.
# `_nrt=False` is required: `load_overload` does not set up the runtime that counts references.
OPTIONS: Any = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Called from Python, off the GIL, and kept compiled between runs."""
    compiled = _njit(function, nogil=True, pipeline_class=_Compiler, **OPTIONS)
    compiled._cache = _KernelCache(function)
    return compiled


def _widened(kind: Any) -> Any:
    return types.int64 if isinstance(kind, types.Integer) else types.unliteral(kind)


def routine[F: Callable[..., Any]](function: F, inlined: bool = False) -> F:
    """Called from kernels only."""
    compiled = _njit(
        function, no_cpython_wrapper=True, forceinline=inlined, pipeline_class=_Compiler, **OPTIONS
    )
    # Compile once, not again for each constant or narrow integer that a caller passes.
    # That saves 4 s of the 18 s that the first run would spend compiling.
    template = compiled.get_call_template
    compiled.get_call_template = lambda kinds, named: template(tuple(map(_widened, kinds)), named)
    return compiled


def inline[F: Callable[..., Any]](function: F) -> F:
    """Called from kernels only, and always inlined: for what runs per byte or per word."""
    return routine(function, inlined=True)


def entry_point(compiled: Any, *arguments: Any) -> Callable[..., Any]:
    """The kernel for exactly these argument types, without the microseconds of dispatch."""
    return compiled.compile(tuple(map(numba.typeof, arguments)))
