"""A generated function of one model: its workspace, its faults and its view of the state."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import Any

from mdpc import ir, limits
from mdpc.codegen import abi
from mdpc.codegen.builder import INT, POINTER, Code, Module, Operand, Value
from mdpc.codegen.coverage import Coverage
from mdpc.codegen.data import Data, Pairs, kind_of, pairs_of, words_of
from mdpc.codegen.layout import Layout
from mdpc.diagnostics import Span, error

_STACK_WORDS = 250_000


@dataclass(frozen=True)
class Site:
    """A place where generated code can fault. Callables are given the values of `types`."""

    span: Span
    message: str | Callable[..., str]
    hint: str | Callable[..., str | None] | None = None
    types: tuple[ir.Type, ...] = ()
    is_limit: bool = False  # the model may be right, but is too large to enumerate


@dataclass
class Context:
    """What all the generated code of one model shares."""

    spec: ir.Spec
    layout: Layout
    needs: abi.Needs
    coverage: Coverage
    data: Data = field(default_factory=Data)
    sites: list[Site] = field(default_factory=list)

    @cached_property
    def pairs(self) -> Pairs:
        assert self.spec.table
        return pairs_of(self.spec.table)


class Function(Code):
    """Takes the address of the workspace's cells, `io`, and then arguments of `kinds`."""

    def __init__(self, context: Context, module: Module, name: str, result: str, *kinds: str):
        super().__init__(module, name, result, INT if name == "entry" else POINTER, *kinds)
        self.context = context
        with self.prologue():
            self.io = self.arguments[0].to(POINTER)
        self.parameters = self.arguments[1:]
        self._on_entry: dict[Any, Value] = {}

    def sibling(self, name: str, result: str, *kinds: str) -> "Function":
        """A new function in the same module."""
        return Function(self.context, self.module, name, result, *kinds)

    def once(self, key: Any, compute: Callable[[], Value]) -> Value:
        """A value that cannot change during the call, computed on entry."""
        if key not in self._on_entry:
            with self.prologue():
                self._on_entry[key] = compute()
        return self._on_entry[key]

    def buffer(self, cell: int) -> Value:
        self.context.needs.buffers.add(cell)
        return self.once(("buffer", cell), lambda: self.io.load(cell, POINTER))

    def state_word(self, word: int) -> Value:
        return self.once(("word", word), lambda: self.io.load(abi.STATE + word))

    @property
    def step(self) -> Value:
        return self.state_word(self.context.layout.words)

    def table(self, words: Any, dtype: type = int) -> Value:
        """The address of a constant array with these words."""
        return self.pointer(self.context.data.keep(words, dtype))

    def constant(self, value: Any, type: ir.Type) -> Value:
        data = self.context.data
        if kind_of(type) == POINTER:
            return self.pointer(data.address(value, type))
        if type in (ir.BOOL, ir.INT, ir.REAL):
            return self.value(value, kind_of(type))
        return self.value(data.encode([value], type)[0])

    def allocate(self, type: ir.Type, span: Span) -> Value:
        address = self.stack(words_of(type))
        if self.stack_words > _STACK_WORDS:
            message = f"the arrays computed here hold more than {_STACK_WORDS:,} elements in all"
            raise error(message, span, "make them constants, or read them element by element")
        return address

    def read(self, array: Value, index: Operand, type: ir.Type) -> Value:
        """Element `index` of an array of values of `type`."""
        kind = kind_of(type)
        return array.at(index * words_of(type)) if kind == POINTER else array.load(index, kind)

    def put(self, array: Value, index: Operand, value: Value, type: ir.Type) -> None:
        if kind_of(type) == POINTER:
            self.copy(self.read(array, index, type), value, words_of(type))
        else:
            array.store(index, value)

    def site(self, site: Site) -> int:
        """Registers a site, and gives the number by which a fault names it."""
        self.context.sites.append(site)
        return len(self.context.sites) - 1

    def fail(self, site: Operand) -> None:
        self.io.store(abi.SITE, site)
        self.ret(abi.FAULT)

    def require(self, condition: Value, site: Site, *details: Value) -> None:
        with self.if_then(condition, holds=False):
            offset = abi.DETAILS
            for detail, type in zip(details, site.types, strict=False):
                self.put(self.io.at(offset), 0, detail, type)
                offset += words_of(type)
            self.fail(self.site(site))

    def checked(self, status: Value) -> Value:
        """Passes on the fault of a function that was called."""
        with self.if_then(status.equals(abi.FAULT)):
            self.ret(abi.FAULT)
        return status

    def refuel(self) -> None:
        self.io.store(abi.FUEL, limits.STEP_WORK)

    def consume_fuel(self, amount: Operand, span: Span, what: str = "this loop") -> None:
        """Counts work, so that no call runs for ever."""
        left = self.io.load(abi.FUEL) - amount
        self.io.store(abi.FUEL, left)
        message = f"{what} takes one transition past the limit of {limits.STEP_WORK:,} rounds"
        self.require(left >= 0, Site(span, f"{message} and outcomes", is_limit=True))


def shared(result: str, *kinds: str) -> Callable[[Callable[..., None]], Callable[..., Value]]:
    """Turns code that is needed in many places into one function, written when first called."""

    def decorate(write: Callable[..., None]) -> Callable[..., Value]:
        @wraps(write)
        def call(code: Function, *operands: Operand) -> Value:
            name = f"shared.{write.__name__}"
            if name not in code.module.functions:
                function = code.sibling(name, result, *kinds)
                write(function, *function.parameters)
            return code.call(result, name, code.io, *operands)

        return call

    return decorate
