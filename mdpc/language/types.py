"""The type system: questions about types, the common type of two, and implicit conversions.

Booleans widen to integers, and integers to reals. Some names have no single type of their own: a
member of several enums has an enum of just the members that those share, and a table's state or
action may be written as a string or an integer. These take the type that the context asks for.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mdpc import ir
from mdpc.diagnostics import Span, SpecError, counted, error
from mdpc.language import spelling
from mdpc.language.syntax.literals import Label

NUMBERS = (ir.BOOL, ir.INT, ir.REAL)  # each widens to the later ones
Container = ir.Array | ir.Map

_NOUNS = {
    "bool": ("true or false", "booleans"),
    "int": ("an integer", "integers"),
    "real": ("a real number", "real numbers"),
    "string": ("a string", "strings"),
    "action": ("an action", "actions"),
}


def describe(type: ir.Type, plural: bool = False) -> str:
    """A type in words, for messages."""
    match type:
        case ir.Array():
            elements = describe(type.element, plural=type.length != 1)
            count = "" if type.length is None else f"{type.length:,} "
            elements = elements.removeprefix("an ").removeprefix("a ")
            return f"{'arrays' if plural else 'an array'} of {count}{elements}"
        case ir.Map():
            sides = f"from {describe(type.key, True)} to {describe(type.value, True)}"
            entries = f" with {counted(type.length, 'key')}" if type.length is not None else ""
            return f"{'maps' if plural else 'a map'} {sides}{entries}"
        case ir.Enum(name="state"):
            return "states" if plural else "a state"
        case ir.Enum():
            return f"{'members' if plural else 'a member'} of {type.name}"
    assert isinstance(type, ir.Scalar)
    return _NOUNS[type.name][plural]


def parts(type: ir.Type) -> tuple[ir.Type, ...]:
    if isinstance(type, ir.Map):
        return type.key, type.value
    return (type.element,) if isinstance(type, ir.Array) else ()


def container(inner: list[Any], length: int | None) -> ir.Type:
    """The inverse of `parts`."""
    if len(inner) == 1:
        return ir.Array(element=inner[0], length=length)
    return ir.Map(key=inner[0], value=inner[1], length=length)


def reshaped(type: ir.Type, like: ir.Type) -> ir.Type:
    """A type with the element types of `type` and the lengths of `like`."""
    if not isinstance(like, Container) or len(parts(type)) != len(parts(like)):
        return type
    inner = [reshaped(*pair) for pair in zip(parts(type), parts(like), strict=True)]
    return container(inner, like.length)


def is_real(type: ir.Type) -> bool:
    return type == ir.REAL or any(map(is_real, parts(type)))


def is_ragged(type: ir.Type) -> bool:
    return isinstance(type, Container) and (type.length is None or any(map(is_ragged, parts(type))))


def depth(type: ir.Type) -> int:
    return 1 + max(map(depth, parts(type))) if isinstance(type, Container) else 0


def size(type: ir.Type) -> int:
    """The number of scalars in a value. An unknown length counts as 1."""
    if not isinstance(type, Container):
        return 1
    return (type.length or 1) * sum(map(size, parts(type)))


def widened(value: Any, type: ir.Type) -> Any:
    """Converts the booleans and integers in a value to the types that `type` has for them."""
    match type:
        case ir.Array():
            return tuple(widened(element, type.element) for element in value)
        case ir.Map():
            return tuple((widened(k, type.key), widened(v, type.value)) for k, v in value)
        case ir.Scalar(name="real"):
            return float(value)
        case ir.Scalar(name="int"):
            return int(value)
    return value


def measured(type: ir.Type, values: list[Any], most: int) -> tuple[ir.Type, int]:
    """The type with the actual lengths of the values, and their size, counted up to `most`."""
    if not isinstance(type, Container) or not values:
        return type, len(values)
    if (count := sum(map(len, values))) > most:
        return type, count
    lengths = set(map(len, values))
    items = [item for value in values for item in value]
    columns = [items] if isinstance(type, ir.Array) else [[p[i] for p in items] for i in (0, 1)]
    inner = [measured(*pair, most) for pair in zip(parts(type), columns, strict=True)]
    length = lengths.pop() if len(lengths) == 1 else None
    return container([part for part, _ in inner], length), sum(count for _, count in inner)


class Converter:
    """Finds common types and converts expressions, given the enums and labels of one file."""

    def __init__(self) -> None:
        self.states: Mapping[Label, int] = {}  # a table's
        self.actions: Mapping[Label, int] = {}  # a table's
        self.state_type: ir.Enum | None = None
        self.numbered = False  # all states are integers, and may be used as such
        self._owners: dict[str, Sequence[ir.Enum]] = {}
        self._tables: dict[tuple[int, int], ir.Literal] = {}  # by the ids of their two types

    def declare_table(self, states: Mapping[Label, int], actions: Mapping[Label, int]) -> None:
        self.states, self.actions = states, actions
        self.state_type = ir.Enum.model_construct(name="state", members=tuple(states))
        self.numbered = all(isinstance(state, int) for state in states)

    def shared(self, enums: Sequence[ir.Enum]) -> ir.Enum:
        """The type of a member that all these enums have."""
        if len(enums) == 1:
            return enums[0]
        common = set.intersection(*(set(enum.members) for enum in enums))
        members = tuple(member for member in enums[0].members if member in common)
        name = " or ".join(enum.name for enum in enums)
        self._owners[name] = enums
        return ir.Enum(name=name, members=members)

    def join(self, a: ir.Type, b: ir.Type) -> ir.Type | None:
        """The narrowest type that holds the values of both."""
        if a is b or a == b:
            return a
        if isinstance(a, Container) or isinstance(b, Container):
            return self._join_containers(a, b)
        if a in NUMBERS and b in NUMBERS:
            return max(a, b, key=NUMBERS.index)
        if label := self._join_labels(a, b) or self._join_labels(b, a):
            return label
        if isinstance(a, ir.Enum) and isinstance(b, ir.Enum):
            others = self._owners.get(b.name, [b])
            both = [enum for enum in self._owners.get(a.name, [a]) if enum in others]
            return self.shared(both) if both else None
        return None

    def _join_containers(self, a: ir.Type, b: ir.Type) -> ir.Type | None:
        if not (isinstance(a, Container) and isinstance(b, Container) and type(a) is type(b)):
            return None
        if a.length == 0 or b.length == 0:  # an empty one says nothing of its elements
            inner: list[Any] = list(parts(b if a.length == 0 else a))
        else:
            inner = [self.join(*pair) for pair in zip(parts(a), parts(b), strict=True)]
        length = a.length if a.length == b.length else None
        return container(inner, length) if all(inner) else None

    def _join_labels(self, a: ir.Type, b: ir.Type) -> ir.Type | None:
        if a == ir.ACTION and self.actions and b in (ir.STRING, ir.INT, self.state_type):
            return a
        if a == self.state_type and self.numbered and b in (ir.INT, ir.REAL):
            return b
        if a == self.state_type and b in (ir.STRING, ir.INT):
            return a
        return None

    def common_type(self, exprs: Sequence[ir.Expr], what: str) -> ir.Type:
        type = self._label_type(exprs) or exprs[0].type
        for expr in exprs:
            joined = self.join(type, expr.type)
            if joined is None:
                message = f"{what} must be of one kind, but this is {describe(expr.type)}"
                raise error(f"{message} and the first is {describe(exprs[0].type)}", expr.span)
            type = joined
        return type

    def _label_type(self, exprs: Sequence[ir.Expr]) -> ir.Type | None:
        """Labels written in different ways are states if all can be, or else actions."""
        ways = (ir.STRING, ir.INT, self.state_type)
        if not self.state_type or all(expr.type is exprs[0].type for expr in exprs):
            return None
        labels = [e.value for e in exprs if isinstance(e, ir.Literal) and e.type in ways]
        for known, type in ((self.states, self.state_type), (self.actions, ir.ACTION)):
            if len(labels) == len(exprs) and all(label in known for label in labels):
                return type
        return None

    def unify(self, exprs: Sequence[ir.Expr], what: str) -> list[ir.Expr]:
        type = self.common_type(exprs, what)
        return [self.convert(expr, type) for expr in exprs]

    def fits(self, source: ir.Type, target: ir.Type) -> bool:
        return source is target or self.join(source, target) == target

    def convert(self, expr: ir.Expr, target: ir.Type) -> ir.Expr:
        """Converts an expression to a type that holds all its values."""
        source, span = expr.type, expr.span
        if source is target or source == target:
            return expr
        if isinstance(expr, ir.Literal):
            change = self._change(source, target, span)
            value = change(expr.value) if change else expr.value
            return ir.Literal(type=target, span=span, value=value)
        if _only_widens(source, target):
            return ir.Convert(type=target, span=span, operand=expr)
        if (changed := self._inside(expr, target)) is not None:
            return expr.model_copy(update={"type": target, **changed})
        if not isinstance(target, Container):
            return self._looked_up(expr, target)
        if isinstance(source, ir.Array) and source.length and source.length == target.length:
            return self.convert(_elements(expr, source), target)
        raise _uneven(span)

    def _inside(self, expr: ir.Expr, target: ir.Type) -> dict[str, Any] | None:
        """Pushes a conversion down to a node's children, if it can. Gives the new fields."""
        match expr, target:
            case ir.Conditional(then=then, otherwise=otherwise), _:
                branches = self.convert(then, target), self.convert(otherwise, target)
                return dict(zip(("then", "otherwise"), branches, strict=True))
            case ir.Let(body=body), _:
                return {"body": self.convert(body, target)}
            case ir.Index(container=ir.Literal(type=ir.Array() | ir.Map() as whole) as table), _:
                wider = container([*parts(whole)[:-1], target], whole.length)
                return {"container": self.convert(table, wider)}
            case ir.MakeArray(elements=items), ir.Array(element=element, length=int()):
                return {"elements": tuple(self.convert(item, element) for item in items)}
            case ir.MakeMap(keys=keys, values=values), ir.Map(length=int()) as wanted:
                return {
                    "keys": tuple(self.convert(key, wanted.key) for key in keys),
                    "values": tuple(self.convert(value, wanted.value) for value in values),
                }
        return None

    def _looked_up(self, expr: ir.Expr, target: ir.Type) -> ir.Expr:
        if (types := (id(expr.type), id(target))) not in self._tables:
            self._tables[types] = self._table(expr.type, target, expr.span)
        table = self._tables[types].model_copy(update={"span": expr.span})
        return ir.Index(type=target, span=expr.span, container=table, key=expr)

    def _table(self, source: ir.Type, target: ir.Type, span: Span) -> ir.Literal:
        labels = self.actions if target == ir.ACTION else self.states
        if isinstance(source, ir.Enum):
            keys = [key for key in source.members if target != ir.ACTION or key in labels]
        else:
            keys = [key for key in labels if isinstance(key, str) == (source == ir.STRING)]
        change = self._change(source, target, span) or (lambda key: key)
        type = ir.Map(key=source, value=target, length=len(keys))
        return ir.Literal(type=type, span=span, value=tuple((key, change(key)) for key in keys))

    def _change(self, source: ir.Type, target: ir.Type, span: Span) -> Callable[[Any], Any] | None:
        """The function that converts a constant, or None if it needs no conversion."""
        if isinstance(source, Container):
            pairs = zip(parts(source), parts(target), strict=True)
            inner = [] if source.length == 0 else [self._change(*pair, span) for pair in pairs]
            if not any(inner):
                return None
            first, last = (change or (lambda item: item) for change in (inner[0], inner[-1]))
            if isinstance(source, ir.Array):
                return lambda value: tuple(map(first, value))
            return lambda value: tuple((first(key), last(item)) for key, item in value)
        if source == target:
            return None
        if target == ir.ACTION:
            return lambda label: self.actions[declared_label(label, self.actions, "action", span)]
        if target == self.state_type:
            return lambda label: declared_label(label, self.states, "state", span)
        return float if target == ir.REAL else int if target == ir.INT else None


def declared_label(
    label: Label, labels: Mapping[Label, int], kind: str, span: Span, hint: str | None = None
) -> Label:
    if label not in labels:
        hint = hint or spelling.suggestion(spelling.name(label), map(spelling.name, labels))
        written = spelling.shortened(spelling.name(label))
        raise error(f"there is no {kind} `{written}`", span, hint or f"add it to `{kind}s`")
    return label


def _only_widens(source: ir.Type, target: ir.Type) -> bool:
    if not isinstance(source, Container):
        return source == target or (source in NUMBERS and target in NUMBERS)
    same_shape = not is_ragged(target) and reshaped(target, source) == target
    return same_shape and all(map(_only_widens, parts(source), parts(target)))


def _elements(array: ir.Expr, type: ir.Array) -> ir.Expr:
    span = array.span
    keys = (ir.Literal(type=ir.INT, span=span, value=i) for i in range(type.length or 0))
    items = (ir.Index(type=type.element, span=span, container=array, key=key) for key in keys)
    return ir.MakeArray(type=type, span=span, elements=tuple(items))


def _uneven(span: Span) -> SpecError:
    message = "this differs in length from the arrays or maps that it stands with"
    return error(message, span, "only constants may: a length never depends on the state")
