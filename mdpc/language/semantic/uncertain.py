"""Uncertain constants: the distribution in `const NAME = EXPR ~ DIST`."""

from dataclasses import dataclass

from mdpc import ir
from mdpc.diagnostics import SpecError, error
from mdpc.ir.visit import has_draw, replace_choices
from mdpc.language.semantic import distributions
from mdpc.language.semantic.constants import constant
from mdpc.language.semantic.declarations import Declarations
from mdpc.language.semantic.messages import quote
from mdpc.language.semantic.scope import Scope
from mdpc.language.syntax.tree import Tree
from mdpc.language.types import describe

_INTEGERS = ir.Domain(type=ir.INT, low=-(2**61), high=2**61)


@dataclass(frozen=True)
class Uncertain:
    """A start body draws the constant into a variable, unless it has Dirichlet weights."""

    variable: ir.Variable
    body: ir.Body = ()
    dirichlet: tuple[float, ...] | None = None


def uncertain_constants(scope: Scope, lines: Declarations) -> tuple[Uncertain, ...]:
    """Those that no option has set."""
    if scope.context.points:
        return ()
    trees = {t.children[0].name: t for t in lines.all("constant") if len(t.children) > 2}
    overrides = scope.context.overrides
    for name in trees.keys() & {*overrides.constants, *overrides.expressions}:
        scope.count_as_read(trees.pop(name).children[2])
    return tuple(scope.each(trees.values(), lambda tree: _checked(scope, tree, set(trees))))


def _checked(scope: Scope, tree: Tree, uncertain: set[str]) -> Uncertain:
    name, _, written = tree.children
    for other in sorted(scope.context.dependencies([written], [name.name]) & uncertain):
        hint = "for correlated constants, work out both from a third that is uncertain"
        raise error(f"this distribution reads `{other}`, which is uncertain", written.span, hint)
    symbol = scope.context.symbols[name.name]
    if not isinstance(symbol.value, ir.Literal):
        raise SpecError  # its value has an error
    like = symbol.value.type
    if (
        written.kind == "call"
        and written.children[0].name == "dirichlet"
        and not scope.find("dirichlet")
    ):
        return _dirichlet(scope, name, like, written)
    body = distributions.distribution(scope, written)
    for node in (node for statement in body for node in statement.walk()):
        if isinstance(node, ir.Current | ir.Step):
            raise error(f"the distribution of a constant cannot read {quote(node.span)}", node.span)
    type = scope.types.common_type(list(distributions.outcomes(body)), "the outcomes of a draw")
    if not has_draw(body) or not (scope.types.fits(type, like) or scope.types.fits(like, type)):
        message = f"`{name.name}` is {describe(like)}, but this draws {describe(type)}"
        raise error(message, written.span)
    variable = _variable(name, type, written)
    target = ir.Next(type=type, span=name.span, name=name.name)

    def assign(outcome: ir.Expr) -> ir.Statement:
        return ir.Assign(span=written.span, target=target, value=scope.expect(outcome, type))

    return Uncertain(variable, replace_choices(body, assign))


def _variable(name: Tree, type: ir.Type, written: Tree) -> ir.Variable:
    element, length = (type.element, type.length) if isinstance(type, ir.Array) else (type, None)
    if element in (ir.INT, ir.REAL):
        domain = _INTEGERS if element == ir.INT else ir.Interval()
    elif element == ir.BOOL or isinstance(element, ir.Enum):
        domain = ir.Domain(type=element)
    else:
        hint = "draw its parts as constants of their own, or draw an index"
        raise error(f"a constant cannot be drawn as {describe(type)}", written.span, hint)
    if isinstance(type, ir.Array) and length is None:
        raise error("the arrays that a constant is drawn from must have one length", written.span)
    return ir.Variable(name=name.name, domain=domain, length=length, span=name.span)


def _dirichlet(scope: Scope, name: Tree, like: ir.Type, call: Tree) -> Uncertain:
    length = like.length if isinstance(like, ir.Array) else None
    if length is None or len(call.children) != 2:
        hint = "write `const p = [0.7, 0.3] ~ dirichlet([70, 30])`"
        raise error("`dirichlet` takes an array of counts, and draws an array", call.span, hint)
    type = ir.Array(element=ir.REAL, length=length)
    counts = constant(scope, call.children[1], "the counts of `dirichlet`", type).value
    if not 0 < sum(counts) < float("inf") or min(counts) < 0:
        raise error("these counts must be 0 or more, and not all 0", call.children[1].span)
    return Uncertain(_variable(name, type, call), dirichlet=counts)
