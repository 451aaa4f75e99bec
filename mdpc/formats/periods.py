"""A table from the matrices of each period, and from final values."""

from collections.abc import Sequence

import numpy as np

from mdpc import ir, limits
from mdpc.diagnostics import error
from mdpc.matrices import FloatArray, Matrices


def with_periods(
    spec: ir.Spec, periods: Sequence[tuple[Matrices, FloatArray | None]], final: FloatArray | None
) -> ir.Spec:
    """Fills the table of a spec, which then has a row for each transition of any period.

    Each period has its matrices, and the reward of each entry or None to use that of its row.
    """
    first, size = periods[0][0], periods[0][0].n_states
    for period, (each, _) in enumerate(periods):
        pairs = zip(
            (each.first_row, each.a_indices), (first.first_row, first.a_indices), strict=True
        )
        if not all(np.array_equal(*pair) for pair in pairs):
            hint = "give such an action a very bad reward, or write rules whose guards read `step`"
            raise error(f"period {period} has other available actions than the first", hint=hint)
    rows = [np.repeat(np.arange(len(each.R)), np.diff(each.indptr)) for each, _ in periods]
    keys = [row * size + each.indices for row, (each, _) in zip(rows, periods, strict=True)]
    union = np.unique(np.concatenate(keys))
    if len(union) * len(periods) > limits.UNROLLED_ENTRIES:
        raise error(
            f"the periods have more transitions than the limit of {limits.UNROLLED_ENTRIES:,}"
        )
    probability, reward = np.zeros((2, len(periods), len(union)))
    for period, (each, paid) in enumerate(periods):
        places = union.searchsorted(keys[period])
        probability[period, places] = each.data
        reward[period, places] = each.R[rows[period]] if paid is None else paid
    row, target = np.divmod(union, size)
    assert spec.table
    table = spec.table.model_copy(
        update={
            "state": first.s_indices[row],
            "action": first.a_indices[row],
            "target": target.astype(np.int32),
            "probability": probability.ravel(),
            "reward": reward.ravel(),
            "periods": len(periods),
        }
    )
    objective = spec.objective
    if final is not None and final.any():
        objective = objective.model_copy(update={"final_reward": _by_state(spec, final)})
    return spec.model_copy(update={"table": table, "objective": objective})


def _by_state(spec: ir.Spec, values: FloatArray) -> ir.Expr:
    [variable], span = spec.variables, spec.span
    pairs = tuple(zip(variable.domain.values, values.tolist(), strict=True))
    type = ir.Map(key=variable.type, value=ir.REAL, length=len(pairs))
    state = ir.Current(type=variable.type, span=span, name=variable.name)
    listed = ir.Literal(type=type, span=span, value=pairs)
    return ir.Index(type=ir.REAL, span=span, container=listed, key=state)
