"""Compiles a kernel with Numba: to an object file or, failing that, in Numba's ordinary way.

Only `object_file` relies on Numba's private interface, and it checks what it assumes.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from types import FunctionType
from typing import Any
from unittest.mock import patch

import numba
import numpy as np
from llvmlite import binding
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload, register_jitable

from mdpc.jit import intrinsics, llvm

# Without Numba's runtime, nothing allocates and arrays carry no reference counts.
_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
# How `kernels._flatten` passes an array.
_ARRAY_FIELDS = ("meminfo", "parent", "nitems", "itemsize", "data", "shape", "strides")


def _lower(operation: Callable[..., Any], result: Any, emit: Callable[..., Any]) -> None:
    """Compiles `operation` to `emit(builder, ...)`, which gets each array as its address."""

    def typed(_: Any, given: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            values = [builder.extract_value(packed[0], i) for i in range(len(given))]
            for i, kind in enumerate(given):
                if isinstance(kind, types.Array):
                    values[i] = context.make_array(kind)(context, builder, values[i]).data
                else:
                    values[i] = context.cast(builder, values[i], kind, types.int64)
            value = emit(builder, *values)
            return context.get_dummy_value() if result == types.none else value

        return result(given), generate

    instruction: Any = intrinsic(typed)
    options: Any = _OPTIONS | {"forceinline": True}
    overload(operation, jit_options=options)(lambda *given: lambda *given: instruction(given))


def _copy(b: Any, source: Any, start: Any, target: Any, place: Any, count: Any) -> None:
    cgutils.raw_memcpy(b, b.gep(target, [place]), b.gep(source, [start]), count, 1)


def _compare_and_swap(b: Any, words: Any, index: Any, expected: Any, value: Any) -> Any:
    return b.extract_value(b.cmpxchg(b.gep(words, [index]), expected, value, "seq_cst"), 1)


_lower(intrinsics.copy, types.none, _copy)
_lower(intrinsics.load, types.int64, lambda b, w, i: b.load_atomic(b.gep(w, [i]), "acquire", 8))
_lower(
    intrinsics.store, types.none, lambda b, w, i, v: b.store_atomic(v, b.gep(w, [i]), "release", 8)
)
_lower(intrinsics.compare_and_swap, types.boolean, _compare_and_swap)


def object_file(
    function: Callable[..., Any], arguments: tuple[Any, ...], words: int, kernels: set[Any]
) -> bytes:
    """Machine code that needs only the C library. Its `entry` takes the arguments as `words`."""
    from numba.core.registry import cpu_target

    with _fixed_settings(cpu_target.target_context), _calling(kernels, cpu_target.typing_context):
        model = cpu_target.target_context.data_model_manager[types.float64[::1]]
        if model._fields != _ARRAY_FIELDS:
            raise TypeError(f"Numba passes an array as {model._fields}")
        cpu_target.typing_context.refresh()
        signature = tuple(_type_of(each, cpu_target.typing_context) for each in arguments)
        _dispatcher(function).compile(signature)
        compiled = _dispatcher(function).overloads[signature]
        module = binding.parse_assembly(compiled.library.get_llvm_str())
    target = module.get_function(compiled.fndesc.mangled_name)
    module.link_in(_entry_point(target, compiled.signature.return_type, words))
    for symbol in [*module.functions, *module.global_variables]:
        if not symbol.is_declaration and symbol.name != "entry":
            symbol.linkage = "internal"
    code = llvm.object_code(module, level=3)
    needed = [f.name for f in module.functions if f.is_declaration]
    if runtime := [name for name in needed if name.startswith(("numba", "NRT", "Py"))]:
        raise TypeError(f"the kernel {function.__name__} needs Numba's runtime: {runtime}")
    return code


@cache
def _dispatcher(function: Callable[..., Any]) -> Any:
    """One for each kernel, so that it is typed and lowered once, whoever calls it."""
    from numba.core import compiler, registry, typed_passes, untyped_passes

    # These serve closures and array expressions, which no kernel has.
    needless = untyped_passes.InlineClosureLikes, typed_passes.NopythonRewrites

    class Compiler(compiler.Compiler):
        def define_pipelines(self) -> Any:
            (pipeline,) = super().define_pipelines()
            pipeline.passes = [each for each in pipeline.passes if each[0] not in needless]
            pipeline.finalize()
            return [pipeline]

    class Dispatcher(registry.CPUDispatcher):
        def get_call_template(self, args: Any, kws: Any) -> Any:
            """Numba would compile it again for each constant argument."""
            return super().get_call_template(tuple(map(types.unliteral, args)), kws)

    options = _OPTIONS | {"nopython": True, "forceinline": True}
    return Dispatcher(function, targetoptions=options, pipeline_class=Compiler)


def _calling(kernels: set[Any], typing_context: Any) -> Any:
    """While it is entered, a kernel's name stands for its dispatcher."""
    usual = typing_context.resolve_value_type

    def resolve(value: Any) -> Any:
        is_kernel = isinstance(value, FunctionType) and value in kernels
        return usual(_dispatcher(value) if is_kernel else value)

    return patch.object(typing_context, "resolve_value_type", resolve)


def with_njit(function: Callable[..., Any], kernels: set[Any]) -> Callable[..., Any]:
    """The kernel through Numba's public interface alone. It is compiled when it is called."""
    for callee in list(kernels):
        _register(callee)
    return lambda *arguments: _njit(function)(*map(_for_njit, arguments))


@cache
def _register(callee: Callable[..., Any]) -> None:
    register_jitable(error_model="numpy")(callee)


@cache
def _njit(function: Callable[..., Any]) -> Any:
    return numba.njit(function, nogil=True, error_model="numpy")


def _for_njit(value: Any) -> Any:
    match value:
        case tuple():
            return getattr(value, "_make", tuple)(map(_for_njit, value))
        case np.integer():
            return int(value)
        case FunctionType():
            return _njit(value)
        case _:
            return value


@contextmanager
def _fixed_settings(context: Any) -> Iterator[None]:
    """Numba's default settings, whatever NUMBA_DISABLE_JIT and its other switches say, since the
    object file is kept for runs without them.

    Its optimiser is off, because only its LLVM IR is used. The settings are shared with the
    program's own use of Numba, and so are changed only under its lock.
    """
    from numba.core.compiler_lock import global_compiler_lock

    config: Any = numba.config
    with global_compiler_lock, patch.object(context, "codegen", _code_generator):
        config.reload_config()  # or a change to the environment would be read while compiling
        settings = dict(vars(config))
        try:
            config._env_reloader.process_environ({"NUMBA_OPT": "0"})
            yield
        finally:
            vars(config).update(settings)


@cache
def _code_generator() -> Any:
    """Only links LLVM IR. Numba's own would also optimise and compile each callee by itself."""
    from numba.core.codegen import JITCodeLibrary, JITCPUCodegen

    def nothing(*_: Any) -> None:
        pass

    steps = "_optimize_functions", "_optimize_final_module", "_finalize_specific"
    library = type("Library", (JITCodeLibrary,), dict.fromkeys(steps, nothing))
    members = {"_library_class": library, "_add_module": nothing, "set_env": nothing}
    return type("CodeGenerator", (JITCPUCodegen,), members)("mdpc")


def _type_of(value: Any, typing_context: Any) -> Any:
    match value:
        case np.ndarray():
            return types.Array(numba.from_dtype(value.dtype), value.ndim, "C")
        case tuple():
            items = [_type_of(item, typing_context) for item in value]
            return types.BaseTuple.from_types(items, type(value))
        case bool() | np.bool_():
            return types.boolean
        case int() | np.integer():
            return types.int64
        case FunctionType():
            return typing_context.resolve_value_type(value)
        case _:
            return numba.typeof(value)


def _entry_point(target: binding.ValueRef, result: Any, words: int) -> binding.ModuleRef:
    """A C function that calls `target`, by Numba's convention, on a block of arguments."""
    parameters = [str(parameter.type) for parameter in target.arguments][2:]
    if len(parameters) != words:
        raise TypeError(f"Numba passes {len(parameters)} arguments to {target.name}, not {words}")
    kinds = [types.none, types.boolean, types.int64, types.float64]  # as `cache` reads them
    if (result := types.unliteral(result)) not in kinds:
        raise TypeError(f"a kernel returns None, a bool, an int64 or a float64, not {result}")
    loads = "\n".join(
        f"%at{i} = getelementptr i64, ptr %block, i64 {i}\n%word{i} = load {kind}, ptr %at{i}"
        for i, kind in enumerate(parameters)
    )
    passed = "".join(f", {kind} %word{i}" for i, kind in enumerate(parameters))
    return binding.parse_assembly(f"""
        declare i32 @"{target.name}"({", ".join(["ptr", "ptr", *parameters])})
        define i32 @entry(ptr %block) {{
            %exception = alloca ptr
            {loads}
            %status = call i32 @"{target.name}"(ptr %block, ptr %exception{passed})
            %raised = icmp sgt i32 %status, 0
            %kind = select i1 %raised, i32 {len(kinds)}, i32 {kinds.index(result)}
            ret i32 %kind
        }}""")
