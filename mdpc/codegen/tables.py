"""Generated code for a model that is a table: it looks up the actions and rows of a state."""

from collections.abc import Callable

import numpy as np

from mdpc import ir
from mdpc.codegen import abi, distributions, rewards
from mdpc.codegen.builder import INT, REAL, Cell, Value
from mdpc.codegen.containers import lower_bound
from mdpc.codegen.distributions import Weights
from mdpc.codegen.function import Function
from mdpc.codegen.statements import Backend, Lowering


def _own_pairs(code: Function) -> tuple[Value, Value]:
    """The current state's first pair, and how many it has."""
    firsts = code.table(code.context.pairs.first_of_state)
    first = firsts.load(code.state_word(0))
    return first, firsts.load(code.state_word(0) + 1) - first


def list_actions(code: Function, count: Cell) -> None:
    first, own = _own_pairs(code)
    code.copy(code.buffer(abi.ACTIONS), code.table(code.context.pairs.action).at(first), own)
    count.set(own)


def has_no_rows(code: Function) -> Value:
    return _own_pairs(code)[1].equals(0)


def take_action(outer: Function, table: ir.Table, number: Value, backend: Backend) -> Value:
    code = outer.sibling("rows", INT, INT)
    lowering, pairs = backend(code, code.context.spec.span), code.context.pairs
    first_pair, own = _own_pairs(code)
    actions = code.table(pairs.action).at(first_pair)
    pair = first_pair + lower_bound(code, actions, own, code.parameters[0])
    first_rows = code.table(pairs.first_row)
    first = first_rows.load(pair)
    count = first_rows.load(pair + 1) - first
    row = first + lowering.draw(None, lambda: _row_weights(lowering, table, pair, first, count))
    lowering.took_row(row)
    lowering.pay(_row_reward(lowering, table, row))
    target = code.table(table.target).at(row)
    with code.if_then(target.load() < 0):
        lowering.terminate()
    lowering.arrive(target)
    lowering.close()
    return outer.checked(outer.call(INT, code.name, outer.io, number))


def _row_weights(
    lowering: Lowering, table: ir.Table, pair: Value, first: Value, count: Value
) -> Weights:
    code = lowering.code
    source = code.cell(code.table(table.probability, float).at(_in_period(code, table, first)))
    if formulas := {row.row: row.probability for row in table.varying}:
        first_row = code.context.pairs.first_row
        sites = np.full(len(first_row) - 1, -1)
        for row, formula in reversed(formulas.items()):
            varying_pair = first_row.searchsorted(row, "right") - 1
            sites[varying_pair] = distributions.wrong_sum(code, formula.span)
        with code.if_then((site := code.table(sites).load(pair)) >= 0):
            weights = code.buffer(abi.WEIGHTS)
            with code.for_range(count) as i:
                chance = _row_entry(code, table.probability, formulas, first + i, lowering.evaluate)
                weights.store(i, chance)
            distributions.checked(code, weights, count, site)
            source.set(weights)
    return Weights(count, code.value(0), source.get())


def _row_reward(lowering: Lowering, table: ir.Table, row: Value) -> Value:
    def evaluate(formula: ir.Expr) -> Value:
        return rewards.finite(lowering.code, lowering.evaluate(formula), formula.span)

    formulas = {row.row: row.reward for row in table.varying}
    entry = _in_period(lowering.code, table, row)
    return _row_entry(lowering.code, table.reward, formulas, entry, evaluate)


def _in_period(code: Function, table: ir.Table, row: Value) -> Value:
    """Where a row's numbers for the current step stand."""
    if table.periods == 1:
        return row
    return row + (code.step < table.periods).select(code.step, table.periods - 1) * len(table.state)


def _row_entry(
    code: Function,
    column: np.ndarray,
    formulas: dict[int, ir.Expr],
    row: Value,
    evaluate: Callable[[ir.Expr], Value],
) -> Value:
    """A row's entry in a column, or the value of its formula if the entry reads `step`."""
    if known := {at: each.value for at, each in formulas.items() if isinstance(each, ir.Literal)}:
        column = column.copy()
        column[list(known)] = list(known.values())
    entry = code.cell(code.table(column, float).load(row, REAL))
    if rows := [at for at in formulas if at not in known]:
        cases = np.full(len(column), len(rows))
        cases[rows] = np.arange(len(rows))
        for case in code.each_case(code.table(cases).load(row), len(rows) + 1):
            if case < len(rows):
                entry.set(evaluate(formulas[rows[case]]))
    return entry.get()
