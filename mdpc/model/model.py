"""The object that `mdpc.load` returns."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

import mdpc
from mdpc import ir
from mdpc.codegen import NativeModel
from mdpc.codegen.layout import Layout
from mdpc.diagnostics import Diagnostic, TooLarge, counted, error
from mdpc.ir.passes.amounts import paying
from mdpc.ir.visit import reads_step
from mdpc.language import Program
from mdpc.matrices import FloatArray, IndexArray, Int64Array, Matrices, Pairs
from mdpc.model import lints, trials
from mdpc.model.action_list import ActionList
from mdpc.model.amounts import AmountCode, durations
from mdpc.model.explorer import Explorer, Watch
from mdpc.model.queries import Outcome, Queries
from mdpc.model.selection import Factor, Operator, Selector
from mdpc.model.simulator import Options, Simulator
from mdpc.model.stages import Stationary, TimeDependent, is_time_dependent

if TYPE_CHECKING:
    from mdpc.model.factored import Factored


class Model:
    """A checked spec. Code is generated, and states are explored, only when first needed.

    A state is a row of packed words, which `layout` turns into variables and back. Threads may
    share a model, but each of its simulators and environments serves one thread at a time.
    """

    selector: Selector | None = None  # which chose the operator, once the model is explored
    inputs: tuple[Path, ...] = ()  # the file that it was loaded from, which no output may replace

    def __init__(
        self, program: Program, max_states: int | None = None, operator: Operator = "auto"
    ) -> None:
        if operator not in get_args(Operator):
            raise error(
                f"unknown operator {operator!r}", hint=f"use {', '.join(get_args(Operator))}"
            )
        self.program, self.max_states, self.operator = program, max_states, operator
        self.spec = spec = program.spec
        self.name, self.minimise = spec.name, spec.objective.minimise
        self.objective = self.criterion = spec.objective
        self.actions = ActionList(spec)
        self.reads_step = is_time_dependent(spec) or is_time_dependent(program.written or spec)
        self.amounts = tuple(each.name for each in (program.written or spec).amounts)
        self.layout = Layout(spec)
        self._lock = threading.RLock()  # held while exploring
        self._explored: Stationary | TimeDependent | Factored | None = None
        self._latest_weights: tuple[ir.Policy, Matrices, FloatArray] | None = None

    def __repr__(self) -> str:
        sizes = (
            f"{counted(len(self.layout.sizes), 'variable')}, {counted(len(self.actions), 'action')}"
        )
        return f"<Model {self.name}: {self.objective.kind}, {sizes}>"

    def _repr_mimebundle_(self, **_: Any) -> Any:
        return mdpc.display(self)

    def __reduce__(self) -> tuple[Any, ...]:
        # Machine code cannot be pickled, so a copy compiles and explores again.
        return Model, (self.program, self.max_states, self.operator), {"inputs": self.inputs}

    def after_pass(self, spec: ir.Spec, written: ir.Spec | None = None) -> "Model":
        """The model of a rewritten spec. Conditions on it can use the same names."""
        model = Model(
            replace(self.program, spec=spec, written=written, source=None),
            self.max_states,
            self.operator,
        )
        model.inputs = self.inputs
        return model

    def reuse(self, other: "Model") -> None:
        """Takes over the code and the matrices of a model that differs only in what is asked."""
        if isinstance(other._explored, Stationary) and _transitions(self) == _transitions(other):
            kept = {"_native", "_amounts", "_explored", "selector"} & vars(other).keys()
            vars(self).update({name: vars(other)[name] for name in kept})

    @cached_property
    def complete_spec(self) -> ir.Spec:
        """A spec that holds the transitions too, which `spec` does not in an `ExplicitModel`."""
        return self.spec

    @cached_property
    def _native(self) -> NativeModel:
        # Threads that get here together must agree on one.
        return vars(self).setdefault("_native", NativeModel(self.complete_spec))

    def amount(self, name: str) -> AmountCode:
        """Gives what each transition adds to a named amount."""
        assert self.program.written
        known = vars(self).setdefault("_amounts", {})
        return known.get(name) or known.setdefault(name, AmountCode(self.program.written, name))

    # These members explore the whole model, and raise `TooLarge` if it does not fit.

    def explore(self, limit: int | None = None) -> "Stationary | TimeDependent | Factored":
        """Explores the model if that is still to be done, but gives up past `limit` states."""
        with self._lock:
            if not self._explored:
                limits = [each for each in (limit, self.max_states) if each is not None]
                self._explored = self._timed(self._explore(min(limits, default=None)))
            return self._explored

    def _timed(self, stages: Any) -> Any:
        if self.objective.time_discount == 1 and self.program.written:
            stages.set_durations(durations(self.program.written, stages))
        elif self.objective.is_timed and self.objective.kind == "average":
            message = "the average per unit of time cannot be found on a grid"
            raise error(message, self.objective.span, "give a `discount` near 1, or simulate")
        return stages

    def with_stages(self, make: Callable[[NativeModel], tuple["Factored", Operator]]) -> "Model":
        """A copy that is explored in another way."""
        other = Model(self.program, self.max_states)
        other.inputs, (other._explored, other.operator) = self.inputs, make(other._native)
        return other

    def _explore(self, max_states: int | None) -> "Stationary | TimeDependent | Factored":
        if self.spec.is_real:
            hint = "`mdpc simulate` runs it; `round(DIST)` and listed domains keep a model finite"
            message = (
                "this needs a list of all states and outcomes, which a real model does not have"
            )
            raise error(message, self.spec.span, hint)
        repeats = 2 * (self.objective.horizon or 0) if self.reads_step else 1
        self.selector = selector = Selector(self._native, self.operator != "stored", repeats)
        if self.operator != "factored":
            try:
                return self._stored(max_states, selector.watch)
            except Factor:
                pass
            except TooLarge as refusal:
                selector.reconsider(refusal)
        from mdpc.model.factored import factored

        found = factored(self._native, selector, max_states, is_forced=self.operator == "factored")
        return found or self._stored(max_states, selector.watch)

    def _stored(
        self, max_states: int | None, watch: Watch | None = None
    ) -> Stationary | TimeDependent:
        explorer = Explorer(self._native, max_states)
        explorer.watch = None if self.spec.table else watch
        starts = explorer.add_starts(self.starts)
        stages = TimeDependent(explorer, starts) if self.reads_step else Stationary(explorer)
        explorer.watch = None
        return stages

    @property
    def factored(self) -> "Factored | None":
        """The states and the operator, if the transitions are factored in place of being stored."""
        stages = self.stages
        return None if isinstance(stages, Stationary | TimeDependent) else stages

    @property
    def start_probabilities(self) -> FloatArray:
        """Like `matrices().start`, which a factored model may be too large for."""
        if factored := self.factored:
            return np.pad(factored.start, (0, len(factored.cells) - len(factored.start)))
        return self.matrices().start

    @property
    def stages(self) -> "Stationary | TimeDependent | Factored":
        return self._explored or self.explore()

    def solving_repeatedly(self) -> AbstractContextManager[None]:
        """Within it, memory may be spent so that no step's matrices are built twice."""
        stages = self.stages
        return stages.keeping_blocks() if isinstance(stages, TimeDependent) else nullcontext()

    def matrices(self, step: int = 0) -> Matrices:
        """The transitions and rewards. `step` matters only if the model reads it."""
        if self.reads_step and not 0 <= step <= (self.objective.horizon or 0):
            raise error(f"there is no step {step} within the horizon", self.objective.span)
        return self.stages.matrices(step)

    def pairs(self, step: int = 0) -> Matrices | Pairs:
        """The rows of `matrices(step)`, which a factored model gives without their entries."""
        return self.factored.pairs(step) if self.factored else self.matrices(step)

    def worth(self, step: int = 0) -> FloatArray:
        """Like `matrices(step).worth`, in the states that are present at that step."""
        if factored := self.factored:
            return (
                factored.terminals(step)[1]
                if factored.has_terminals
                else np.zeros(len(factored.cells))
            )
        return self.matrices(step).worth

    @property
    def states(self) -> Int64Array:
        """The states in the order of the matrices: breadth first, or as a table declares them."""
        return self.stages.states

    def find(self, states: Int64Array) -> IndexArray:
        """Each state's number, or -1."""
        return self.stages.find(states)

    def way_to(self, number: int, step: int = 0) -> str | None:
        """A shortest path from the start to a state, in words."""
        return self.stages.way_to(number, step)

    def policy_weights(self, policy: ir.Policy, step: int = 0) -> FloatArray:
        """The probability that `policy` gives to each row of `matrices(step)`."""
        stages, states = self.stages, self.states
        queries = Queries(
            self._native, lambda state, at: self.way_to(self.find(state[None])[0], at)
        )
        if not isinstance(stages, TimeDependent):
            return queries.row_weights(policy, states, self.pairs(step), step)
        # Callers go step by step, so the weights of a whole block of steps are kept.
        (steps, block), latest = stages.block_at(step), self._latest_weights
        if not latest or latest[0] is not policy or latest[1] is not block:
            weights = queries.row_weights(policy, states, block, steps.start)
            latest = self._latest_weights = policy, block, weights
        place = (step - steps.start) * len(states)
        return latest[2][block.first_row[place] : block.first_row[place + len(states)]].copy()

    def check(self) -> list[Diagnostic]:
        """Explores the model, tries each named policy, and gives the warnings.

        A real model is simulated in place of that, at random and under each named policy.
        """
        if self.spec.is_real:
            for rule in (None, *self.spec.policies):
                trials.try_out(self.simulator(0, rule))
            return list(self.program.warnings)
        stages = self.stages
        for policy in self.spec.policies:
            varies = self.reads_step or reads_step(policy)
            for step in range((self.objective.horizon or 0) if varies else 1):
                if self.factored:
                    self.factored.choices(
                        policy, step if varies else (self.objective.horizon or 1) - 1
                    )
                else:
                    self.policy_weights(policy, step)
        for name in self.amounts:
            if isinstance(stages, Stationary | TimeDependent):
                self.amount(name).check(stages, self.states)
            else:
                self.paying(name).final_values()
        if self.objective.final_reward:
            stages.final_values()  # a fault in the final reward shows only here
        return [*self.program.warnings, *(self.factored or self).lints()]

    def paying(self, name: str) -> "Factored":
        """A factored model with a named amount as its reward."""
        assert self.factored and self.program.written
        return self.factored.paying(paying(self.program.written, name))

    @property
    def is_explored(self) -> bool:
        return self._explored is not None

    def lints(self) -> list[Diagnostic]:
        """The warnings that come of exploring. They cost little once that is done, unless the model
        is factored; then only `check` looks for them."""
        stages, spec = self.stages, self.spec
        if not isinstance(stages, Stationary | TimeDependent):
            return []
        own = lints.of_table(spec, self.matrices()) if spec.table else lints.of_rules(self._native)
        return [*own, *lints.of_final_reward(self.objective, stages)]

    # These members look at single states, and work in a model of any size.

    @property
    def _queries(self) -> Queries:
        return Queries(self._native, self._way_if_explored)

    def _way_if_explored(self, state: Int64Array, step: int) -> str | None:
        if not self._explored or self.reads_step or (number := self.find(state[None])[0]) < 0:
            return None
        return self.way_to(number, step)

    def starts(self, limit: int) -> tuple[Int64Array, FloatArray]:
        """At most `limit` start states, and their probabilities among those."""
        return self._queries.starts(limit)

    def states_where(self, condition: ir.Expr, limit: int) -> Int64Array:
        """At most `limit` valuations that satisfy `condition`, reachable or not."""
        return self._queries.states_where(condition, limit)

    def evaluate(self, expression: ir.Expr, states: Int64Array, step: int = 0) -> FloatArray:
        """The value of `expression` in each state. A condition gives 0 or 1."""
        return self._queries.each(self._native.evaluate(expression), states, step)

    def options(self, state: Int64Array, step: int = 0) -> Options:
        return self._queries.options(state, step)

    def outcomes(self, state: Int64Array, action: int, step: int = 0) -> list[Outcome]:
        """Where an available action leads. Outcomes that differ in reward are kept apart."""
        return self._queries.outcomes(state, action, step)

    def choices(self, policy: ir.Policy, state: Int64Array, step: int = 0) -> dict[int, float]:
        """The actions that `policy` picks, with their probabilities."""
        return self._queries.choices(policy, state, step)

    def simulator(self, seed: Any = None, policy: ir.Policy | None = None) -> Simulator:
        if self.objective.is_timed and self.objective.kind == "average":
            message = "learners and environments count steps, but this average is per unit of time"
            hint = "give a `discount`, which they honour, or use `mdpc simulate`"
            raise error(message, self.objective.span, hint)
        return Simulator(self._native, seed, policy)

    def observe(self, observation: ir.Observation) -> Any:
        """The routine `codegen.routines.observe`, for the simulators that are made from now on."""
        return self._native.observe(observation)

    def env(self, **options: Any) -> Any:
        """The model as a `gymnasium.Env`."""
        return mdpc.Environment(self, **options)


def _transitions(model: Model) -> object:
    """What the matrices depend on. A table's columns cannot be compared, so it equals nothing."""
    spec, asked = model.program.written or model.spec, {"discount": 1, "constraints": ()}
    rest = {"constants": (), "objective": spec.objective.model_copy(update=asked | {"span": None})}
    return object() if spec.table else spec.model_copy(update=rest)
