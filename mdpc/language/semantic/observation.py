"""What a learner sees of a state: the declarations `observe` and `features`."""

from collections.abc import Iterator

from mdpc import ir, limits
from mdpc.diagnostics import error
from mdpc.language.semantic import containers
from mdpc.language.semantic.constants import let, literal
from mdpc.language.semantic.declarations import Declarations
from mdpc.language.semantic.scope import Scope


def observation(scope: Scope, lines: Declarations) -> ir.Observation | None:
    if not (found := lines.all("observe", "features")):
        return None
    line, *others = found
    if others:
        message = "a model has one `observe` or `features` line"
        scope.context.error(message, others[0].head, (line.head, "first here"))
    numbers: list[ir.Expr] = []
    for whole in scope.each(line.children, scope.check):
        for part in _scalars(scope, whole):
            is_name = isinstance(part.type, ir.Enum) and line.kind == "observe"
            numbers.append(part if is_name or part.type == ir.REAL else scope.as_number(part))
            if len(numbers) > limits.OBSERVED:
                raise error(f"`{line.kind}` takes at most {limits.OBSERVED:,} values", line.head)
    if not numbers:
        raise error(f"`{line.kind}` needs at least one value", line.span)
    return ir.Observation(values=tuple(numbers), linear=line.kind == "features", span=line.span)


def _scalars(scope: Scope, whole: ir.Expr) -> Iterator[ir.Expr]:
    if not isinstance(whole.type, ir.Array):
        yield whole
    elif isinstance(whole, ir.MakeArray):
        for part in whole.elements:
            yield from _scalars(scope, part)
    elif whole.type.length is None:
        raise error("the length of this array must be the same in every state", whole.span)
    elif isinstance(whole, ir.Reduce) and (items := _constant_items(whole.over)):
        # Indexing would work out the whole comprehension again for each element.
        for item in items:
            name = ir.Local(type=item.type, span=whole.span, name=whole.name)
            yield from _scalars(scope, let(scope, name, item, whole.item))
    else:
        for i in range(whole.type.length):
            key = literal(i, ir.INT, whole.span)
            yield from _scalars(scope, containers.element(scope, whole, key, whole.span))


def _constant_items(over: ir.Range | ir.Expr) -> Iterator[ir.Literal] | None:
    match over:
        case ir.Range(low=ir.Literal() as low, high=ir.Literal() as high):
            return (literal(i, ir.INT, low.span) for i in range(low.value, high.value + 1))
        case ir.Literal(type=ir.Array() as array):
            return (literal(item, array.element, over.span) for item in over.value)
    return None
