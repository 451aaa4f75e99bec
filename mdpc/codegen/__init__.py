"""From the IR to machine code, through LLVM."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from mdpc import ir
from mdpc.codegen import routines, sampling
from mdpc.codegen.abi import Needs, RealRoutine, Routine, Workspace
from mdpc.codegen.builder import INT, REAL, Module
from mdpc.codegen.coverage import Coverage
from mdpc.codegen.function import Context, Function
from mdpc.codegen.layout import Layout
from mdpc.codegen.start import start_box
from mdpc.codegen.tiering import Compiled
from mdpc.jit import llvm


class NativeModel:
    """A model's routines, each compiled when first used. `routines` says what they do."""

    def __init__(self, spec: ir.Spec) -> None:
        self.spec, self.layout = spec, Layout(spec)
        most_reals = max((len(each.real_parameters) for each in spec.actions), default=0)
        coverage = Coverage(spec, self.layout.words)
        needs = Needs(self.layout.words, spec.action_offsets[-1], coverage.flags, most_reals)
        self.context = Context(spec, self.layout, needs, coverage)
        # With a loop, even one call may take long enough to pay for optimising.
        self._loops = any(isinstance(each, ir.For | ir.While) for each in coverage.statements)
        self._is_real = spec.is_real  # then nothing is explored, so no routine is optimised later
        self._routines: list[Compiled] = []
        self._by_node: dict[tuple[str, int], tuple[Any, Any]] = {}

    def workspace(self, enumerating: bool, memoising: bool = False) -> Workspace:
        """For the routines that are compiled by now. Only `expand` needs `memoising`."""
        return Workspace(self.context.needs, enumerating, memoising)

    def _compiled(
        self, write: Callable[..., None], *arguments: Any, result: str = INT, optimise: int
    ) -> Compiled:
        with llvm.lock:
            module = Module()
            write(Function(self.context, module, "entry", result, INT), *arguments)
            needs = self.context.needs
            for function in module.functions.values():
                needs.stack_words = max(needs.stack_words, function.stack_words)
                # A function and its values form a cycle, which must not keep the model's data.
                vars(function).pop("context")
            prototype = Routine if result == INT else RealRoutine
            self._routines.append(Compiled(str(module), prototype, optimise))
            return self._routines[-1]

    def _compile(self, write: Callable[..., None], *arguments: Any, result: str = INT) -> Any:
        return self._compiled(write, *arguments, result=result, optimise=True).call

    def routine(self, write: Callable[..., None], *arguments: Any) -> Any:
        """Compiles a routine that is seldom called, such as one that another package writes."""
        return self._compiled(write, *arguments, optimise=False).call

    def _compile_for(
        self, node: ir.Node | None, write: Callable[..., None], *arguments: Any
    ) -> Any:
        key = write.__name__, id(node)
        if key not in self._by_node:  # holding the node keeps its id from being used again
            self._by_node[key] = node, self._compile(write, *arguments)
        return self._by_node[key][1]

    @cached_property
    def available_actions(self) -> Compiled:
        return self._compiled(routines.available_actions, optimise=self._is_real)

    @cached_property
    def expand(self) -> Compiled:
        return self._compiled(routines.expand, optimise=self._loops or self._is_real)

    @cached_property
    def expand_apart(self) -> Any:
        return self._compiled(routines.expand, True, optimise=False).call

    @cached_property
    def expand_start(self) -> Any:
        start = self.spec.start
        return self.routine(routines.expand_body, start.body, start.span, self.layout.words)

    def expand_policy(self, policy: ir.Policy) -> Any:
        return self._compile_for(policy, routines.expand_body, policy.body, policy.span, 1)

    @cached_property
    def sample(self) -> Any:
        # A real model's step is mostly arithmetic, which LLVM's whole pipeline does speed up.
        return self._compiled(routines.sample, optimise=2 if self._is_real else 1).call

    @cached_property
    def place(self) -> Any:
        return self._compile(routines.place)

    @cached_property
    def reset(self) -> Any:
        return self._compile(routines.reset, *start_box(self.spec, self.layout))

    def choose(self, policy: ir.Policy | None) -> Any:
        return self._compile_for(policy, routines.choose, policy)

    @cached_property
    def uniform(self) -> Any:
        return self._compile(lambda code: code.ret(sampling.uniform(code)), result=REAL)

    @cached_property
    def may_start(self) -> Any:
        return self._compile(routines.each_state, routines.may_start)

    def observe(self, observation: ir.Observation) -> Any:
        return self._compile_for(observation, routines.observe, observation)

    def evaluate(self, expression: ir.Expr) -> Any:
        return self._compile_for(
            expression, routines.each_state, lambda code: routines.evaluate(code, expression)
        )
