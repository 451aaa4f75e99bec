"""Narrows the search for start states to the valuations that `=` and `start when` leave open."""

from mdpc import ir
from mdpc.codegen.layout import Layout, position
from mdpc.language.semantic.messages import no_uniform_start


def start_box(spec: ir.Spec, layout: Layout) -> tuple[list[int], list[int]]:
    """The range of each field, as its first value and a count, that holds all start states."""
    return layout.box(_fixed_at_start(spec, layout))


def _fixed_at_start(spec: ir.Spec, layout: Layout) -> dict[int, int]:
    narrowed = fixed_slots(spec.start.condition, layout) if spec.start.body is None else {}
    return narrowed | layout.initial_positions()


def uniform_real_slots(spec: ir.Spec, layout: Layout) -> list[int]:
    """The real slots that start uniformly between their ends."""
    if spec.start.body is not None or not layout.intervals:
        return []
    free = layout.intervals.keys() - _fixed_at_start(spec, layout).keys()
    for name, slots in layout.slots.items():
        if any(slot in free and not layout.intervals[slot].is_bounded for slot in slots):
            raise no_uniform_start(name, layout.variables[name].span)
    return sorted(free)


def fixed_slots(condition: ir.Expr | None, layout: Layout) -> dict[int, int]:
    """The slots that conjuncts such as `x == 3` fix, which need not be searched."""
    pinned = {}
    for part in _conjuncts(condition):
        for name, index, value in _equalities(part):
            variable, slots = layout.variables[name], layout.slots[name]
            if index in range(len(slots)) and variable.domain.holds(value):
                pinned[slots[index]] = position(variable.domain, value)
    return pinned


def _conjuncts(condition: ir.Expr | None) -> list[ir.Expr]:
    if isinstance(condition, ir.Logic) and condition.operator == "and":
        return [part for operand in condition.operands for part in _conjuncts(operand)]
    return [condition] if condition else []


def _equalities(part: ir.Expr) -> list[tuple[str, int, object]]:
    match part:
        case ir.Current(name=name):
            return [(name, 0, True)]
        case ir.Not(operand=ir.Current(name=name)):
            return [(name, 0, False)]
        case ir.Compare(operator="==", left=left, right=ir.Literal(value=value)):
            match left:
                case ir.Current(name=name):
                    values = value if isinstance(value, tuple) else [value]
                    return [(name, i, element) for i, element in enumerate(values)]
                case ir.Index(container=ir.Current(name=name), key=ir.Literal(value=index)):
                    return [(name, index, value)]
    return []
