"""Traces a model and plans its expectations, to say whether it factors and at what cost."""

import math

from mdpc import ir, limits
from mdpc.codegen import NativeModel
from mdpc.codegen.rewards import tails_in, unseen_payment
from mdpc.factored.dataflow import Unsupported, Value, nodes_among, points_in
from mdpc.factored.elimination import Loops, plan
from mdpc.factored.expectation import Expectations, Term, conjuncts
from mdpc.factored.tracing import Transition, trace
from mdpc.ir.visit import statements_in

LIKELY_SWEEPS = 60
MOST_CELLS = 2**31 - 1
CELL_COST = 3.0  # nanoseconds in each sweep
PAIR_COST = 0.5
_UNSEEN_LOSS = 1e-6  # the default tolerance
_BYTES_A_CELL = 64  # for the arrays that solving and reporting need
_BYTES_AN_ENTRY = 48  # while a table is built


class Analysis:
    """What factoring would do with a model and what it would cost, found without building much."""

    def __init__(self, native: NativeModel) -> None:
        self.spec = spec = native.spec
        if spec.table:
            raise Unsupported("it is a table", spec.span)
        if spec.objective.constraints or spec.objective.temperature:
            raise Unsupported("constraints and a temperature need stored matrices")
        if spec.objective.is_timed:
            raise Unsupported("a model with a `race` needs stored matrices")
        self.cells = math.prod(native.layout.sizes)
        if self.cells > MOST_CELLS:
            count = f"{self.cells:,}" if self.cells < 1e15 else "over 1e15"
            raise Unsupported(
                f"its variables have {count} valuations, and {MOST_CELLS:,} is the limit"
            )
        self.sweeps = spec.objective.horizon or LIKELY_SWEEPS
        try:
            self.trace = trace(native)
            self.families = [Planned(self, each) for each in self.trace.transitions]
        except RecursionError:
            raise Unsupported("its expressions are too deep once its loops are unrolled") from None
        if not self.families:
            raise Unsupported("it has no actions", spec.span)
        plans = [each.plan for each in self.families]
        others = [own for each in self.families for own in each.expectations.plans.values()]
        loops = self.cells * (CELL_COST + PAIR_COST * spec.action_offsets[-1])
        self.sweep_seconds = (sum(own.sweep_cost for own in plans) + loops) / 1e9
        built = sum(own.build_cost for own in plans) + sum(own.cost(1) for own in others)
        self.seconds = 0.1 * len(plans) + built / 1e9 + self.sweeps * self.sweep_seconds
        self.entries = sum(own.entries for own in plans)
        stored = sum(own.stored for own in plans) + sum(
            own.stored + points_in(own.post_decision) for own in others
        )
        entries = self.entries + max((own.entries for own in others), default=0)
        self.bytes = _BYTES_A_CELL * self.cells + _BYTES_AN_ENTRY * entries + 18 * stored


class Planned:
    def __init__(self, analysis: Analysis, transition: Transition) -> None:
        self.transition, self.graph = transition, analysis.trace.graph
        self._sign = -1.0 if analysis.spec.objective.minimise else 1.0
        for action, _ in transition.declared:
            _refuse_hidden_payments(analysis.spec, action)
        self.sweeps, parameters = analysis.sweeps, transition.parameters
        alive = list(conjuncts(self.graph, *transition.alive))
        self.goes_on = 0 not in alive
        following, weights = (
            (transition.following, nodes_among(alive)) if self.goes_on else ([], [])
        )
        loops, step = Loops(analysis.cells, parameters), analysis.trace.step
        self.plan = plan(following, [*dict.fromkeys(weights)], loops, self.sweeps, step)
        # A mean is tabulated once, and read in every sweep.
        self.expectations = Expectations(self.graph, Loops(self.sweeps * loops.states, parameters))
        self.rewards_and_fault()
        self.expectations.is_planning = False

    def rewards_and_fault(self) -> tuple[list[Term], Value]:
        graph, own, means = self.graph, self.transition, self.expectations
        terms = [t for paid in own.payments for t in means.terms(graph("mul", paid, self._sign))]
        in_body = graph("and", own.available, means.possible(*own.faults))
        return terms, graph.any(*own.guard_faults, in_body)


def _refuse_hidden_payments(spec: ir.Spec, action: ir.Action) -> None:
    """As in `if n > 60 { reward 1e20 }`, for which the enumerator follows a tail further."""
    body = action.body + spec.after
    if unseen_payment(spec, action).largest * limits.NEGLIGIBLE_TAIL > _UNSEEN_LOSS:
        raise Unsupported("a huge payment may lie far in the tail of a draw", action.span)
    payments = (each for each in statements_in(body) if isinstance(each, ir.Pay) and tails_in(body))
    for node in (node for payment in payments for node in payment.walk()):
        is_number = isinstance(node, ir.Literal) and node.type in (ir.INT, ir.REAL)
        if is_number and abs(node.value) * limits.NEGLIGIBLE_TAIL > limits.SUM_TOLERANCE:  # type: ignore[attr-defined]
            raise Unsupported("a huge payment may lie far in the tail of a draw", node.span)  # type: ignore[attr-defined]
