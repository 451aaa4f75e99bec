"""Named amounts. The total of a name is the value of the same model, had only that been paid."""

from collections.abc import Callable
from typing import Any

from mdpc import ir
from mdpc.ir.passes.races import embedded
from mdpc.ir.visit import blocks_of, key_of, mentioned_in, rewrite, statements_in

Timing = Callable[[ir.Spec], ir.Spec]  # `races.embedded` or `races.clocked`


def without_counts(written: ir.Spec, timing: Timing = embedded) -> ir.Spec:
    """The spec that the back ends see, in which amounts are paid but not added up by name."""

    def rule(node: Any) -> Any:
        return () if isinstance(node, ir.Pay) and not node.is_paid else node

    return timing(rewrite(written.model_copy(update={"amounts": ()}), rule))


def paying(written: ir.Spec, name: str, timing: Timing = embedded) -> ir.Spec:
    """The spec with the same states, actions and draws that pays the named amount alone."""
    amount = next(each for each in written.amounts if each.name == name)

    def rule(node: Any) -> Any:
        if not isinstance(node, ir.Pay):
            return node
        return node.model_copy(update={"is_paid": True}) if node.name == name else ()

    nothing = ir.Literal(value=0.0, type=ir.REAL, span=written.span)
    unpaid = (each.model_copy(update={"worth": nothing}) for each in written.terminals)
    changes = {
        "actions": rewrite(written.actions, rule),
        "after": rewrite(written.after, rule),
        "terminals": (*amount.terminals, *unpaid),
        "objective": written.objective.model_copy(update={"final_reward": amount.final}),
        "table": written.table and _table_paying(written.table, amount, nothing),
        "amounts": (),
    }
    return timing(written.model_copy(update=changes))


def counting_time(written: ir.Spec, name: str) -> ir.Spec:
    """The spec with one more named amount: the time that passes."""
    one = ir.Literal(value=1.0, type=ir.REAL, span=written.span)
    count = ir.Pay(amount=one, name=name, per_time=True, is_paid=False, span=written.span)
    actions = tuple(
        each.model_copy(update={"body": (count, *each.body)}) for each in written.actions
    )
    amounts = *written.amounts, ir.Amount(name=name)
    return written.model_copy(update={"actions": actions, "amounts": amounts})


def _table_paying(table: ir.Table, amount: ir.Amount, nothing: ir.Literal) -> ir.Table:
    assert amount.rows is not None
    varying = {
        each.row: each.model_copy(
            update={"reward": nothing.model_copy(update={"value": float(amount.rows[each.row])})}
        )
        for each in table.varying
    }
    varying |= {each.row: each for each in amount.varying}
    in_order = tuple(varying[row] for row in sorted(varying))
    return table.model_copy(update={"reward": amount.rows, "varying": in_order})


def rewards_only(spec: ir.Spec) -> ir.Spec:
    """The spec whose actions pay as before and then terminate.

    Dead-code elimination removes the draws and assignments on which no payment depends.
    """
    if spec.table:
        return spec
    end = ir.Terminate(span=spec.span)
    actions = tuple(
        action.model_copy(update={"body": (*_sliced(action.body + spec.after), end)})
        for action in spec.actions
    )
    return spec.model_copy(update={"actions": actions, "after": ()})


def _sliced(body: ir.Body) -> ir.Body:
    """The backward slice of a body: the statements on which its payments depend."""
    needed: frozenset[str] = frozenset()

    def rule(node: Any) -> Any:
        match node:
            case ir.Assign() | ir.Draw():
                return node if key_of(node.target) in needed else ()
            case ir.Require():  # these were checked when the whole model was explored
                return ()
            case ir.If() | ir.Chance() | ir.For() | ir.While():
                return node if any(blocks_of(node)) else ()
        return node

    while body and not any(isinstance(each, ir.Pay) for each in statements_in(body[-1:])):
        body = body[:-1]
    while (read := mentioned_in(*(kept := rewrite(body, rule)))) != needed:
        needed = read
    return kept
