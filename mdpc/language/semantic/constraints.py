"""`subject to`, and the temperature: what changes the optimum, but no policy's totals."""

import math
from collections import defaultdict
from numbers import Real

from mdpc import ir, limits
from mdpc.diagnostics import SpecError, error
from mdpc.language import spelling
from mdpc.language.overrides import Overrides
from mdpc.language.semantic.amounts import names_of
from mdpc.language.semantic.constants import constant
from mdpc.language.semantic.messages import quote
from mdpc.language.semantic.scope import Scope
from mdpc.language.syntax.parser import parse_option
from mdpc.language.syntax.tree import Tree

Linear = dict[str, float]  # each name's factor; the constant term has the name ""


def constrained(scope: Scope, spec: ir.Spec, lines: list[Tree], overrides: Overrides) -> ir.Spec:
    """The spec with the constraints of its lines and of the options, and with the temperature."""
    trees = [line.children[0] for line in lines]
    trees += [parse_option(text, "--subject-to") for text in overrides.subject_to]
    temperature = overrides.temperature
    if not trees and temperature is None:
        return spec
    if len(trees) > limits.CONSTRAINTS:
        message = f"there are more constraints than the limit of {limits.CONSTRAINTS}"
        raise error(message, trees[limits.CONSTRAINTS].span)
    constraints = tuple(scope.each(trees, lambda tree: _constraint(scope, tree)))
    what, span = ("constraints", trees[0].span) if trees else ("a temperature", spec.span)
    if spec.evidence:
        hint = "remove its `estimated` line to take the table as exact"
        raise error(f"the uncertainty of an estimated model is not known with {what}", span, hint)
    if spec.is_real:
        hint = "list the values of each real domain and round the draws, or pay a price instead"
        raise error(f"a model with real quantities cannot be solved with {what}", span, hint)
    if temperature is not None:
        if not (isinstance(temperature, Real) and 0 < temperature < math.inf):
            raise error(f"the temperature must be a number above 0, not {temperature}")
        if constraints:
            hint = "pay for the amount at its price, or leave out --temperature"
            raise error("a temperature cannot go with a constraint", constraints[0].span, hint)
    changes = {"constraints": constraints, "temperature": temperature and float(temperature)}
    return spec.model_copy(update={"objective": spec.objective.model_copy(update=changes)})


def _constraint(scope: Scope, tree: Tree) -> ir.Constraint:
    parts = (tree := tree.ungrouped()).children
    if tree.kind != "comparison" or len(parts) != 3 or parts[1].text not in ("<=", ">="):
        hint = "for a range or an equation, write two constraints"
        raise error("a constraint is one comparison, with `<=` or `>=`", tree.span, hint)
    left, sign, right = parts
    more, less = (left, right) if sign.text == ">=" else (right, left)
    slack = _sum([(1.0, _linear(scope, more)), (-1.0, _linear(scope, less))])
    if not all(map(math.isfinite, slack.values())):
        raise error("the numbers of a constraint must be finite", tree.span)
    if not slack.keys() - {""}:
        raise error("this constraint reads no named amount", tree.span, _known_names(scope))
    number, text = slack.pop("", 0.0), " ".join(tree.text.split())
    return ir.Constraint(text=text, factors=tuple(slack.items()), constant=number, span=tree.span)


def _linear(scope: Scope, tree: Tree) -> Linear:
    tree, amounts = tree.ungrouped(), scope.context.amounts
    if not tree.names() & amounts.keys():
        return {"": _number(scope, tree)}
    parts = tree.children
    with scope.context.deeper(tree):
        if tree.kind == "name":
            if (symbol := scope.find(tree.name)) and symbol.kind == "constant":
                message = f"`{tree.name}` is both a constant and a named amount"
                raise error(message, tree.span, "give one of them another name")
            return {tree.name: 1.0}
        if tree.kind == "signed":
            return _sum([(_sign(parts[0]), _linear(scope, parts[1]))])
        if tree.kind == "sum":
            signs, terms = [1.0, *map(_sign, parts[1::2])], parts[::2]
            return _sum([(s, _linear(scope, term)) for s, term in zip(signs, terms, strict=True)])
        if tree.kind == "product":
            return _product(scope, tree)
    raise _not_linear(tree)


def _product(scope: Scope, tree: Tree) -> Linear:
    first, *others = (_linear(scope, factor) for factor in tree.children[::2])
    for sign, other in zip(tree.children[1::2], others, strict=True):
        if sign.text == "*" and first.keys() == {""}:
            first, other = other, first
        if other.keys() != {""} or sign.text not in ("*", "/"):
            raise _not_linear(tree)
        if sign.text == "/" and not other[""]:
            raise error("division by zero", tree.span)
        first = {n: x * other[""] if sign.text == "*" else x / other[""] for n, x in first.items()}
    return first


def _number(scope: Scope, tree: Tree) -> float:
    symbol = scope.find(tree.name) if tree.kind == "name" else None
    if symbol and symbol.kind == "state variable":
        hint = f"add it up in an action, as in `count {tree.name} as NAME`"
        raise error(f"`{tree.name}` is a state variable, and not a named amount", tree.span, hint)
    if tree.kind == "name" and not symbol and tree.name not in spelling.BUILT_IN:
        hint = spelling.suggestion(tree.name, scope.context.amounts) or _known_names(scope)
        raise error(f"there is no amount or constant called `{tree.name}`", tree.span, hint)
    return float(constant(scope, tree, "a number in a constraint", ir.REAL).value)


def _known_names(scope: Scope) -> str:
    if names := spelling.shortened(", ".join(names_of(scope.context)), 200):
        return f"the named amounts are {names}"
    return "name one in the spec, as in `cost 2 as fuel` or `count 1 as trips`"


def _sign(token: Tree) -> float:
    return -1.0 if token.text == "-" else 1.0


def _sum(terms: list[tuple[float, Linear]]) -> Linear:
    total: Linear = defaultdict(float)
    for factor, term in terms:
        for name, value in term.items():
            total[name] += factor * value
    return dict(total)


def _not_linear(tree: Tree) -> SpecError:
    hint = "for a ratio, multiply through: `filled >= 0.95 * wanted`"
    return error(f"{quote(tree.span)} is not linear in the named amounts", tree.span, hint)
