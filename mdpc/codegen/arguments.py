"""An action's arguments. Its number holds the finite ones, and ARGUMENTS holds the real ones."""

from collections.abc import Iterator

import numpy as np

from mdpc import ir, limits
from mdpc.codegen import abi, states
from mdpc.codegen.arithmetic import greatest, is_finite, least
from mdpc.codegen.builder import REAL, Value
from mdpc.codegen.expressions import Expressions
from mdpc.codegen.function import Function, Site
from mdpc.ir.visit import mentioned_in
from mdpc.language import spelling


def each_family(code: Function, number: Value) -> Iterator[tuple[ir.Action, int]]:
    """Yields each declaration and its first number, while the code for its actions is written."""
    spec = code.context.spec
    firsts = spec.action_offsets
    families = np.repeat(np.arange(len(spec.actions)), np.diff(firsts))
    for family in code.each_case(code.table(families).load(number), len(spec.actions)):
        if spec.actions[family].size:
            yield spec.actions[family], firsts[family]


def bind(evaluate: Expressions, action: ir.Action, number: Value) -> None:
    """Gives the parameters their values. `number` counts from the declaration's first action."""
    code = evaluate.code
    _bind_finite(evaluate, action, number)
    for slot, parameter in enumerate(action.real_parameters):
        value, (low, high) = code.buffer(abi.ARGUMENTS).load(slot, REAL), _ends(evaluate, parameter)
        slack = greatest(abs(low), abs(high)) * limits.END_TOLERANCE
        is_within = (value >= low - slack) & (value <= high + slack) & is_finite(value)
        code.require(is_within, _outside(action, parameter), value, low, high)
        evaluate.names[parameter.name] = least(greatest(value, low), high)


def _bind_finite(evaluate: Expressions, action: ir.Action, number: Value) -> None:
    finite = [each for each in action.parameters if not isinstance(each.domain, ir.Interval)]
    for parameter in reversed(finite):
        domain = parameter.domain
        position = number if parameter is finite[0] else number % domain.size
        evaluate.names[parameter.name] = states.value_at(evaluate.code, domain, position)
        number = number // domain.size


def _ends(evaluate: Expressions, parameter: ir.Parameter) -> tuple[Value, Value]:
    if parameter.bounds:
        return evaluate(parameter.bounds.low), evaluate(parameter.bounds.high)
    assert isinstance(parameter.domain, ir.Interval)
    low, high = map(evaluate.code.value, parameter.domain.ends)
    return low, high


def _outside(action: ir.Action, parameter: ir.Parameter) -> Site:
    def describe(value: float, low: float, high: float) -> str:
        domain = spelling.interval(low, high)
        return f"the argument `{parameter.name}` is {value}, outside its domain {domain}"

    return Site(action.span, describe, "a policy can hold it in with `clamp`", (ir.REAL,) * 3)


def has_values(evaluate: Expressions, action: ir.Action, parameter: ir.Parameter) -> Value | None:
    """Whether a real parameter has any value. None if its ends are constant or read another."""
    real = {each.name for each in action.real_parameters}
    if not parameter.bounds or mentioned_in(parameter.bounds) & real:
        return None
    low, high = _ends(evaluate, parameter)
    return ~(low > high)


def place(code: Function, number: Value) -> None:
    """Maps each number in ARGUMENTS from 0..1 to the interval between its parameter's ends."""
    arguments = code.buffer(abi.ARGUMENTS)
    for action, first in each_family(code, number):
        evaluate = Expressions(code)
        _bind_finite(evaluate, action, number - first)
        for slot, parameter in enumerate(action.real_parameters):
            low, high = _ends(evaluate, parameter)
            describe = f"`{parameter.name}` has no value between the ends {{}} and {{}}".format
            site = Site(action.span, describe, types=(ir.REAL, ir.REAL))
            code.require((low <= high) & is_finite(high - low), site, low, high)
            share = greatest(arguments.load(slot, REAL), 0.0)
            value = (share >= 1.0).select(high, least(low + share * (high - low), high))
            arguments.store(slot, value)
            code.buffer(abi.LOWS).store(slot, low)
            code.buffer(abi.HIGHS).store(slot, high)
            evaluate.names[parameter.name] = value
