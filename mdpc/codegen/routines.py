"""The entry points of generated code. `NativeModel` compiles each when it is first needed.

A table is data behind the same routines as rules are, so later stages treat the two alike.
"""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from mdpc import ir, limits
from mdpc.codegen import (
    abi,
    arguments,
    distributions,
    outcome_buffer,
    rewards,
    sampling,
    states,
    tables,
)
from mdpc.codegen.arithmetic import greatest, least
from mdpc.codegen.builder import INT, POINTER, REAL, Cell, Value
from mdpc.codegen.containers import lower_bound
from mdpc.codegen.enumerating import APART_WORDS, Enumerating
from mdpc.codegen.expressions import Expressions
from mdpc.codegen.function import Function, Site
from mdpc.codegen.loop_memoisation import Memoising
from mdpc.codegen.sampling import Sampling
from mdpc.codegen.start import uniform_real_slots
from mdpc.codegen.statements import Backend
from mdpc.diagnostics import Span
from mdpc.ir.visit import has_draw


def _list_rule_actions(code: Function, count: Cell) -> None:
    spec = code.context.spec
    for action, first in zip(spec.actions, spec.action_offsets, strict=False):
        if action.size:
            _list_family(code, action, first, count)


def _list_family(code: Function, action: ir.Action, first: int, count: Cell) -> None:
    evaluate, number = Expressions(code), code.value(0)
    with ExitStack() as nested:
        for parameter in action.parameters:
            if isinstance(parameter.domain, ir.Interval):
                if has_values := arguments.has_values(evaluate, action, parameter):
                    nested.enter_context(code.if_then(has_values))
                continue
            position = nested.enter_context(code.for_range(*_positions(evaluate, parameter)))
            evaluate.names[parameter.name] = states.value_at(code, parameter.domain, position)
            number = number * parameter.domain.size + position
        if action.guard:
            nested.enter_context(code.if_then(evaluate(action.guard)))
        code.buffer(abi.ACTIONS).store(count.get(), number + first)
        count.add(1)


def _positions(evaluate: Expressions, parameter: ir.Parameter) -> tuple[Value | int, Value | int]:
    """The end and the start of a parameter's range, as positions in its widest domain."""
    domain, bounds = parameter.domain, parameter.bounds
    if not bounds:
        return domain.size, 0
    low = least(greatest(evaluate(bounds.low), domain.low), domain.high + 1)
    high = greatest(least(evaluate(bounds.high), domain.high), domain.low - 1)
    return high - (domain.low - 1), low - domain.low


def _take_rule_action(code: Function, number: Value, backend: Backend) -> Value:
    """Runs the body of action `number`, and gives what the back end's function returns."""
    spec, result = code.context.spec, code.cell(0)
    for action, first in arguments.each_family(code, number):
        body = code.sibling(f"action{first}", INT, INT)
        lowering = backend(body, action.span)
        arguments.bind(lowering.evaluate, action, body.parameters[0])
        if lowering.coverage:
            lowering.coverage.mark(body, action, "reached")
        lowering.lower(action.body + spec.after)
        run = partial(code.call, INT, body.name, code.io, number - first)
        result.set(code.checked(run()))
        if lowering.follows_tails:
            rewards.follow_tails(code, action, run)
    return result.get()


def available_actions(code: Function) -> None:
    """Fills ACTIONS and counts them; or leaves a worth in REWARD and gives 0 or OUT_OF_STEPS."""
    spec, evaluate = code.context.spec, Expressions(code)
    _begin(code)

    def end(worth: Value, span: Span, result: int = 0) -> None:
        code.io.store(abi.REWARD, rewards.finite(code, worth, span))
        code.ret(result)

    def terminate(terminal: ir.Terminal | None) -> None:
        if terminal:
            code.context.coverage.mark(code, terminal, "reached")
            end(evaluate(terminal.worth), terminal.worth.span)
        elif spec.table:
            end(code.table(spec.table.worth, float).load(code.state_word(0), REAL), spec.span)

    _when_terminal(code, terminate)
    if spec.objective.horizon is not None:
        with code.if_then(code.step >= spec.objective.horizon):
            final = spec.objective.final_reward
            worth = evaluate(final) if final else code.value(0.0)
            end(worth, (final or spec).span, abi.OUT_OF_STEPS)
    count = code.cell(0)
    if spec.table:
        tables.list_actions(code, count)
    else:
        _list_rule_actions(code, count)
    hint = "declare such states with `terminal when`, or add an action for them"
    span = spec.actions[0].span if spec.actions else spec.span
    code.require(count.get() > 0, Site(span, "a state that is not terminal has no action", hint))
    code.io.store(abi.ACTION_COUNT, count.get())
    code.ret(count.get())


def _begin(code: Function, action: Value | int = -1) -> None:
    code.refuel()
    code.io.store(abi.ACTION, action)


def _when_terminal(code: Function, leave: Callable[[ir.Terminal | None], None]) -> None:
    """`leave` is given the `terminal when` that holds, or None for a state with no rows."""
    spec, evaluate = code.context.spec, Expressions(code)
    if (table := spec.table) and table.worth is not None:
        with code.if_then(tables.has_no_rows(code)):
            leave(None)
    for terminal in spec.terminals:
        with code.if_then(evaluate(terminal.condition)):
            leave(terminal)


def _action_number(code: Function) -> Value:
    spec, (action,) = code.context.spec, code.parameters
    site = Site(spec.span, "there is no action number {}".format, types=(ir.INT,))
    code.require(action.below(spec.action_offsets[-1]), site, action)
    return action


def _take(code: Function, backend: Backend) -> Value:
    _begin(code)
    spec, action = code.context.spec, _action_number(code)
    code.io.store(abi.ACTION, action)
    rewards.clear(code)
    if spec.table:
        result = tables.take_action(code, spec.table, action, backend)
    else:
        result = _take_rule_action(code, action, backend)
    rewards.finalise(code)
    return result


def _return_merged(code: Function, count: Value, words: int, may_repeat: bool) -> None:
    if may_repeat:
        with code.if_then(count > 1):
            code.ret(outcome_buffer.merge(code, code.buffer(abi.OUTCOMES), count, 1 + words))
    code.ret(count)


def expand(code: Function, apart: bool = False) -> None:
    """Given an action, fills OUTCOMES, REWARD and ENDS, and gives the number of outcomes."""
    backend, coverage = (Enumerating, None) if apart else (Memoising, code.context.coverage)
    count = _take(code, lambda body, span: backend(body, span, coverage, apart))
    code.io.store(abi.ENDS, code.io.load(abi.ENDS, REAL) + code.io.load(abi.ENDS_ROUNDING, REAL))
    spec = code.context.spec
    draws = bool(spec.table) or any(has_draw(each.body + spec.after) for each in spec.actions)
    _return_merged(code, count, code.context.layout.words + APART_WORDS * apart, draws)


def sample(code: Function) -> None:
    """Given an action, moves the state on and sets REWARD. Gives 1 after `terminate`, else 0."""
    terminated = _take(code, lambda body, _: Sampling(body))
    code.io.store(abi.STATE + code.context.layout.words, code.step + 1)
    code.ret(terminated)


def _run(code: Function, body: ir.Body, span: Span, backend: Backend) -> Value:
    function = code.sibling("body", INT)
    backend(function, span).lower(body)
    return code.checked(code.call(INT, function.name, code.io))


def expand_body(code: Function, body: ir.Body, span: Span, words: int) -> None:
    """Fills OUTCOMES from a start body or a policy, and gives their number."""
    _begin(code)
    count = _run(code, body, span, lambda inner, span: Enumerating(inner, span, None))
    _return_merged(code, count, words, has_draw(body))


def choose(code: Function, policy: ir.Policy | None) -> None:
    """After `available_actions`, draws one of ACTIONS: by the policy, or else uniformly."""
    available, count = code.buffer(abi.ACTIONS), code.io.load(abi.ACTION_COUNT)
    if policy is None:
        action = available.load(sampling.random_below(code, count))
        if reals := code.context.needs.arguments:
            _begin(code)
            for slot in range(reals):
                code.buffer(abi.ARGUMENTS).store(slot, sampling.uniform(code))
            arguments.place(code, action)
        code.ret(action)
        return
    _begin(code)
    action = _run(code, policy.body, policy.span, lambda body, _: Sampling(body))
    code.io.store(abi.ACTION, action)
    nearest = available.load(lower_bound(code, available, count, action))
    code.require(nearest.equals(action), unavailable(policy))
    code.ret(action)


def place(code: Function) -> None:
    """Given an action, maps ARGUMENTS from 0..1 to their domains, and fills LOWS and HIGHS."""
    _begin(code)
    arguments.place(code, _action_number(code))
    code.ret(0)


def unavailable(policy: ir.Policy) -> Site:
    message = f"the policy `{policy.name}` picks an action that is not available"
    return Site(policy.span, message, "choose by the state: `if ... then ... else ...`")


def may_start(code: Function) -> Value:
    """Whether `start when` holds and, for a uniform start, the state is not terminal."""
    spec, function = code.context.spec, code.sibling("may_start", INT)
    if spec.start.condition:
        with function.if_then(Expressions(function)(spec.start.condition), holds=False):
            function.ret(0)
    if spec.start.body is None and not (spec.table and spec.table.start is not None):
        _when_terminal(function, lambda _: function.ret(0))
    function.ret(1)
    return code.checked(code.call(INT, function.name, code.io))


def reset(code: Function, firsts: list[int], counts: list[int]) -> None:
    """Draws a start state. Without a body, each field is drawn from its first and count."""
    spec, layout = code.context.spec, code.context.layout
    state = code.io.at(abi.STATE)
    with code.for_range(limits.START_CANDIDATES // 10):
        _begin(code)
        code.zero(state, layout.words + 1)
        if spec.table and spec.table.start is not None:
            weights = distributions.constant(code, spec.table.start.tolist())
            assert weights
            state.store(0, sampling.sample(code, weights))
        else:
            _draw_fields(code, firsts, counts if spec.start.body is None else [1] * len(counts))
        for slot in uniform_real_slots(spec, layout):
            low, high = layout.intervals[slot].ends
            value = least(sampling.uniform(code) * (high - low) + low, high)
            state.store(layout.fields[slot].word, value)
        if spec.start.body is not None:
            _run(code, spec.start.body, spec.start.span, lambda body, _: Sampling(body))
        with code.if_then(may_start(code).equals(1)):
            code.ret(0)
    message = f"no start state was found in {limits.START_CANDIDATES // 10:,} random tries"
    hint = "give variables their first value with `=`, or draw the start in a `start { }` block"
    code.fail(code.site(Site(spec.start.span, message, hint)))


def _draw_fields(code: Function, firsts: list[int], counts: list[int]) -> None:
    fields, state = code.context.layout.fields, code.io.at(abi.STATE)
    rows = [(f.word, f.shift, *box) for f, *box in zip(fields, firsts, counts, strict=True)]
    table = code.table(rows)
    with code.for_range(len(rows)) as i:
        word, shift, first, count = (table.load(i * 4 + column) for column in range(4))
        state.store(word, state.load(word) | first + sampling.random_below(code, count) << shift)


def evaluate(code: Function, expression: ir.Expr) -> Value:
    function = code.sibling("expression", INT)
    function.io.store(abi.REWARD, Expressions(function)(expression).to(REAL))
    function.ret(0)
    code.checked(code.call(INT, function.name, code.io))
    return code.io.load(abi.REWARD, REAL)


def observe(code: Function, observation: ir.Observation) -> None:
    """Given the address of an array of reals, writes there what is seen of the current state."""
    _begin(code)
    seen = code.parameters[0].to(POINTER)
    for i, value in enumerate(observation.values):
        seen.store(i, Expressions(code)(value).to(REAL))
    code.ret(0)


def each_state(code: Function, compute: Callable[[Function], Value]) -> None:
    """Given the number of states at INPUT, writes a real for each to OUTPUT."""
    words = code.context.layout.words
    with code.for_range(code.parameters[0]) as i:
        _begin(code)
        code.copy(code.io.at(abi.STATE), code.buffer(abi.INPUT).at(i * words), words)
        code.buffer(abi.OUTPUT).store(i, compute(code).to(REAL))
    code.ret(0)
