"""Type checking of expressions. `RULES` has the check for each kind of syntax tree.

A call of a `def` is inlined, and a call of an action becomes its index in the list of actions.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from mdpc import ir
from mdpc.diagnostics import Span, SpecError, counted, error
from mdpc.language import spelling
from mdpc.language.semantic import containers
from mdpc.language.semantic.constants import (
    SIMPLE,
    evaluated,
    fold,
    is_closed,
    let,
    literal,
    with_local,
)
from mdpc.language.semantic.messages import mismatch, quote, with_article
from mdpc.language.semantic.scope import Rule, Scope, Symbol
from mdpc.language.syntax.literals import number_value, string_value
from mdpc.language.syntax.tree import Tree
from mdpc.language.types import describe, is_ragged, parts, reshaped

_NAMES_FOR_STEP = ("t", "time", "clock", "period", "stage", "steps", "turn")
_FOREIGN_NAMES = {
    "True": "write `true`",
    "False": "write `false`",
    "inf": "numbers are finite: `when` rules an action out, and `discount` needs no horizon",
    "e": "write `exp(x)`",
    "otherwise": "write `else`",
    "action": "a body cannot ask which action it is in; pay or set a variable in each action",
    "int": "`floor`, `ceil` and `round` make an integer; a domain is a range such as `0..9`",
    "float": "a domain of real numbers is `real(0, 1)`, or an array such as `[0.1, 0.5]`",
    "range": "a range is written `0..n - 1`, both ends included",
    "pow": "write `x ** y`",
    "mod": "write `x % y`",
    "ln": "`log` is the natural logarithm",
    **dict.fromkeys(("gaussian", "gauss", "randn"), "draw with `~`, as in `z ~ normal(0, 1)`"),
    **dict.fromkeys(("random", "rand"), "draw with `~`, as in `coin ~ bernoulli(0.5)`"),
    **dict.fromkeys(("randint", "choice"), "draw with `~`, as in `die ~ uniform(1..6)`"),
    "state": "only a table has `state`; read the variables by their names",
}
Bindings = list[tuple[ir.Local, ir.Expr]]
_LONG_CHAIN = 16  # arms of `if ... else if ...`
_CHECKING_TWICE = 1000  # operations charged for a map comprehension, which bounds their nesting
_REDUCTIONS = ("sum", "prod", "any", "all", "min", "max")
_USAGES = {
    **{name: ["array"] for name in (*_REDUCTIONS, "len")},
    **{name: ["first", "last", "n"] for name in ("linspace", "geomspace")},
    "clamp": ["x", "low", "high"],
    "atan2": ["y", "x"],
}


def _number(scope: Scope, tree: Tree, sign: str = "") -> ir.Expr:
    value = number_value(sign + tree.text, tree.span)
    return literal(value, ir.INT if isinstance(value, int) else ir.REAL, tree.span)


def _string(scope: Scope, tree: Tree) -> ir.Expr:
    return literal(string_value(tree.text, tree.span), ir.STRING, tree.span)


def _truth(scope: Scope, tree: Tree) -> ir.Expr:
    return literal(tree.text == "true", ir.BOOL, tree.span)


def _name(scope: Scope, tree: Tree) -> ir.Expr:
    symbol = scope.use(tree)
    if symbol is None:
        return _undeclared(scope, tree)
    if symbol.kind in ("function", "action"):
        return call_declared(scope, symbol, tree, tree, [])
    if symbol.value is None:
        hint = "put what policies share in a `def`" if symbol.kind == "policy" else None
        message = f"`{tree.name}` is {with_article(symbol.kind)}, which has no value"
        raise error(message, tree.span, hint)
    return symbol.value.model_copy(update={"span": tree.span})


def _undeclared(scope: Scope, tree: Tree) -> ir.Expr:
    word, span, types = tree.name, tree.span, scope.types
    if types.state_type and word in types.states:
        return literal(word, types.state_type, span)
    if word in types.actions:
        return literal(types.actions[word], ir.ACTION, span)
    if types.state_type and word == "state":
        return ir.Current(type=types.state_type, span=span, name=word)
    if word == "bool":
        return literal((False, True), ir.Array(element=ir.BOOL, length=2), span)
    if word == "pi":
        return literal(math.pi, ir.REAL, span)
    if word == "step" and scope.context.has_step:
        return ir.Step(type=ir.INT, span=span)
    raise _unknown(scope, tree)


def _unknown(scope: Scope, tree: Tree) -> SpecError:
    word, context = tree.name, scope.context
    if word in context.unparsed or (word in ("step", "state") and context.incomplete):
        return SpecError()
    if word == "step":
        hint = "declare one, as in `horizon 10`"
        return error("`step` exists only in a model with a horizon", tree.span, hint)
    if word == "real":
        hint = "it follows the `:` of a variable or a parameter, or stands in `uniform(real(0, 1))`"
        return error("`real` is a domain, not a value", tree.span, hint)
    if word in spelling.FUNCTIONS | spelling.DISTRIBUTIONS and word not in ("beta", "gamma"):
        return error(f"`{word}` needs arguments", tree.span, f"write `{word}(...)`")
    return error(f"`{spelling.shortened(word)}` is not declared", tree.span, _hint(scope, word))


def _hint(scope: Scope, word: str) -> str | None:
    context = scope.context
    if word in _FOREIGN_NAMES:
        return _FOREIGN_NAMES[word]
    for symbol in context.uses.values():
        if symbol.kind in ("local", "parameter", "loop variable") and symbol.span.text == word:
            line, _ = symbol.span.source.position(symbol.span.start)
            return f"the {symbol.kind} `{word}` of line {line} is seen only inside its own block"
    labels = (s for s in chain(scope.types.actions, scope.types.states) if isinstance(s, str))
    known = chain(
        scope.locals, spelling.BUILT_IN - {"random", "optimal", word}, context.symbols, labels
    )
    if word in _NAMES_FOR_STEP and context.has_step:
        return "`step` counts the decisions made so far, from 0"
    return spelling.suggestion(word, known)


def next_state(scope: Scope, tree: Tree) -> ir.Next:
    (word,) = tree.children
    symbol = scope.use(word)
    if symbol is None:
        raise _unknown(scope, word)
    if symbol.kind != "state variable" or symbol.value is None:
        message = f"only a state variable has a next value, and `{word.name}` is "
        raise error(message + with_article(symbol.kind), tree.span, f"write `{word.name}`")
    if not scope.in_body:
        hint = "pass it as an argument" if scope.call else f"`{word.name}` is the current value"
        message = f"`{word.name}'` is the next state, which only the statements of a body can read"
        raise error(message, tree.span, hint)
    return ir.Next(type=symbol.value.type, span=tree.span, name=word.name)


def call_declared(
    scope: Scope, symbol: Symbol, tree: Tree, name: Tree, arguments: list[Tree]
) -> ir.Expr:
    if symbol.kind == "action":
        return _action(scope, tree, name, arguments)
    if symbol.kind != "function":
        is_table = symbol.value and isinstance(symbol.value.type, ir.Array | ir.Map)
        hint = f"read an element with `{name.name}[...]`" if is_table else "to multiply, write `*`"
        raise error(
            f"`{name.name}` is {with_article(symbol.kind)}, not a function", name.span, hint
        )
    inner, body, bindings = enter_function(scope, symbol, tree, arguments)
    result = _without_parameters(inner, symbol, body) if not arguments else inner.check(body)
    if isinstance(result, SIMPLE):
        result = result.model_copy(update={"span": tree.span})
    for local, value in reversed(bindings):
        result = let(scope, local, value, result)
    return result


def parameters_of(function: Tree) -> list[Tree]:
    return function.children[1].children if function.children[1] else []


def enter_function(
    scope: Scope, symbol: Symbol, tree: Tree, arguments: list[Tree]
) -> tuple[Scope, Tree, Bindings]:
    """The scope of a function's body for one call, that body, and the arguments to bind."""
    assert symbol.tree
    names = parameters_of(symbol.tree)
    check_count(tree, symbol.span.text, [name.text for name in names], len(arguments))
    inner = Scope(
        scope.context, block=symbol.tree, constant=scope.constant, call=scope.call or tree
    )
    bindings = []
    for name, value in zip(names, scope.each(arguments, scope.check), strict=True):
        if not isinstance(value, SIMPLE):
            bindings.append((scope.context.fresh_local(name.name, value.type, name.span), value))
            value = bindings[-1][0]
        inner.declare(name, "parameter", value)
    return inner, symbol.tree.children[-1], bindings


def _without_parameters(scope: Scope, symbol: Symbol, body: Tree) -> ir.Expr:
    """Checks the body once. Each use still counts towards the limits, since each is inlined."""
    context = scope.context
    if symbol.value is None:
        nodes, deepest, context.deepest = context.nodes, context.deepest, context.depth
        value = scope.check(body)
        if isinstance(value, SIMPLE) or not scope.constant:
            symbol.value = value
        if not isinstance(value, SIMPLE):
            symbol.nodes, symbol.depth = context.nodes - nodes, context.deepest - context.depth
        context.deepest = max(deepest, context.deepest)
        return value
    context.count_inlined(symbol.nodes, scope.call or body)
    context.check_depth(scope.call or body, symbol.depth)
    return symbol.value


def check_count(tree: Tree, name: str, names: list[str], given: int) -> None:
    if given != len(names):
        message = f"`{name}` takes {counted(len(names), 'argument')}, not {given}"
        usage = f"{name}({', '.join(names)})" if names else name
        raise error(message, tree.span, f"write `{usage}`")


def _action(scope: Scope, tree: Tree, name: Tree, arguments: list[Tree]) -> ir.Expr:
    if name.name not in scope.context.actions:
        raise SpecError  # only a constant that has been replaced can name it so early
    first, action = scope.context.actions[name.name]
    check_count(tree, name.name, [p.name for p in action.parameters], len(arguments))
    pairs = zip(action.parameters, arguments, strict=True)
    values = scope.each(pairs, lambda pair: _argument(scope, *pair))
    place = 0
    for parameter, value in zip(action.parameters, values, strict=True):
        is_real = isinstance(parameter.domain, ir.Interval)
        if is_real or not (isinstance(value, ir.Literal) and parameter.domain.holds(value.value)):
            return ir.MakeAction(
                type=ir.ACTION, span=tree.span, name=name.name, arguments=tuple(values)
            )
        place = place * parameter.domain.size + parameter.domain.values.index(value.value)
    return literal(first + place, ir.ACTION, tree.span)


def _argument(scope: Scope, parameter: ir.Parameter, tree: Tree) -> ir.Expr:
    return scope.expect(scope.check(tree), parameter.domain.type, f"`{parameter.name}`")


def _as_numbers(scope: Scope, exprs: Sequence[ir.Expr]) -> list[ir.Expr]:
    """Converts the expressions to integers, or to reals if any of them is real."""
    return scope.types.unify([scope.as_number(expr) for expr in exprs], "these")


def _signed(scope: Scope, tree: Tree) -> ir.Expr:
    sign, operand = tree.children
    if operand.kind == "NUMBER":
        return _number(scope, operand, sign.kind.strip("+")).model_copy(update={"span": tree.span})
    term = scope.number(operand)
    negated = ir.Sum(type=term.type, span=tree.span, terms=(term,), subtracted=(sign.kind == "-",))
    return fold(scope, negated)


def _addition(scope: Scope, tree: Tree) -> ir.Expr:
    terms = scope.each(tree.children[::2], scope.check)
    subtracted = (False, *(sign.kind == "-" for sign in tree.children[1::2]))
    if not any(subtracted) and containers.can_join(terms):
        return containers.joined(scope, terms, tree.span)
    terms = _as_numbers(scope, terms)
    total = ir.Sum(type=terms[0].type, span=tree.span, terms=tuple(terms), subtracted=subtracted)
    return fold(scope, total)


def _product(scope: Scope, tree: Tree) -> ir.Expr:
    trees, signs = tree.children[::2], tree.children[1::2]
    result, *factors = scope.each(trees, scope.check)
    levels = 0
    for sign, factor, last in zip(signs, factors, trees[1:], strict=True):
        result = _binary(scope, sign.kind, result, factor, Span(tree.source, tree.start, last.end))
        levels += not isinstance(result, ir.Literal)
        scope.context.check_depth(tree, levels)
    return result


def _power(scope: Scope, tree: Tree) -> ir.Expr:
    base, exponent = scope.each(tree.children, scope.number)
    if isinstance(exponent, ir.Literal) and exponent.value < 0:
        base = scope.types.convert(base, ir.REAL)
    return _binary(scope, "**", base, exponent, tree.span)


def _binary(scope: Scope, operator: Any, left: ir.Expr, right: ir.Expr, span: Span) -> ir.Expr:
    for whole, times in ((left, right), (right, left)) if operator == "*" else ():
        if isinstance(whole.type, ir.Array):
            return containers.repeated(scope, whole, times, span)
    left, right = _as_numbers(scope, (left, right))
    if operator == "/":
        left, right = (scope.types.convert(side, ir.REAL) for side in (left, right))
    node = ir.Binary(type=left.type, span=span, operator=operator, left=left, right=right)
    return fold(scope, node)


def _negation(scope: Scope, tree: Tree) -> ir.Expr:
    return _negated(scope, scope.condition(tree.children[0]), tree.span)


def _negated(scope: Scope, operand: ir.Expr, span: Span) -> ir.Expr:
    return fold(scope, ir.Not(type=ir.BOOL, span=span, operand=operand))


def _logic(scope: Scope, tree: Tree) -> ir.Expr:
    operator = "and" if tree.kind == "conjunction" else "or"
    return connected(operator, scope.each(tree.children, scope.condition), tree.span)


def connected(operator: Any, operands: Sequence[ir.Expr], span: Span) -> ir.Expr:
    """Builds an `and` or an `or`, and simplifies it where an operand is constant."""
    decisive, kept = operator == "or", []
    for operand in operands:
        if not isinstance(operand, ir.Literal):
            kept.append(operand)
        elif operand.value == decisive:
            kept.append(operand)
            break
    if len(kept) > 1:
        return ir.Logic(type=ir.BOOL, span=span, operator=operator, operands=tuple(kept))
    return kept[0] if kept else literal(not decisive, ir.BOOL, span)


def arms(tree: Tree) -> tuple[list[Tree], list[Tree]]:
    """The conditions of `if ... else if ...`, and its results, of which there is one more."""
    conditions, results = [], []
    while tree.kind == "conditional":
        conditions.append(tree.children[0])
        results.append(tree.children[1])
        tree = tree.children[2].ungrouped()
    return conditions, [*results, tree]


def _conditional(scope: Scope, tree: Tree) -> ir.Expr:
    heads, tails = arms(tree)
    conditions, results = scope.both(
        lambda: scope.each(heads, scope.condition), lambda: scope.each(tails, scope.check)
    )
    type = scope.types.common_type(results, "the results of an `if`")
    conditions, results = pruned(conditions, results)
    type = reshaped(type, scope.types.common_type(results, "the results of an `if`"))
    scope.context.check_depth(tree, min(len(conditions), _LONG_CHAIN) // 2)
    return _choice(conditions, [scope.types.convert(x, type) for x in results], tree.span)


def pruned(conditions: list[ir.Expr], results: list[Any]) -> tuple[list[ir.Expr], list[Any]]:
    """Leaves out the arms that constant conditions rule out. The last result has no condition."""
    kept, outcomes = [], []
    for condition, result in zip(conditions, results, strict=False):
        if not isinstance(condition, ir.Literal):
            kept.append(condition)
            outcomes.append(result)
        elif condition.value:
            return kept, [*outcomes, result]
    return kept, [*outcomes, results[-1]]


def if_statement(conditions: list[ir.Expr], bodies: list[ir.Body], span: Span) -> ir.Body:
    conditions, bodies = pruned(conditions, bodies)
    taken = tuple(ir.Arm(head=h, body=b) for h, b in zip(conditions, bodies, strict=False))
    return (ir.If(span=span, arms=taken, otherwise=bodies[-1]),) if taken else bodies[0]


def _choice(conditions: list[ir.Expr], results: list[ir.Expr], span: Span) -> ir.Expr:
    """A long chain is split in halves, so that it does not nest deeply."""
    if not conditions:
        return results[0]
    split = len(results) // 2 if len(results) > _LONG_CHAIN else 1
    return ir.Conditional(
        type=results[0].type,
        span=span,
        condition=connected("or", conditions[:split], span),
        then=_choice(conditions[: split - 1], results[:split], span),
        otherwise=_choice(conditions[split:], results[split:], span),
    )


def _comparison(scope: Scope, tree: Tree) -> ir.Expr:
    sides, signs = tree.children[::2], tree.children[1::2]
    last = containers.domain if signs[-1].children[-1].kind == "in" else Scope.check
    values = scope.each(
        sides, lambda side: (last if side is sides[-1] else Scope.check)(scope, side)
    )
    scope.context.check_depth(tree, 2 * len(signs) - 2)
    return _chain(scope, values, signs, tree.span)


def _chain(scope: Scope, values: list[Any], signs: list[Tree], span: Span) -> ir.Expr:
    if len(signs) == 1:
        return _compared(scope, values[0], signs[0], values[1], span)

    def both(middle: ir.Expr) -> ir.Expr:
        first = _compared(scope, values[0], signs[0], middle, span)
        return connected(
            "and", (first, _chain(scope, [middle, *values[2:]], signs[1:], span)), span
        )

    return with_local(scope, values[1], both)


def _compared(scope: Scope, left: ir.Expr, sign: Tree, right: Any, span: Span) -> ir.Expr:
    operator = sign.children[0].kind
    if operator in ("in", "not"):
        test = _contains(scope, left, right, span)
        return test if operator == "in" else _negated(scope, test, span)
    if operator in ("==", "!="):
        type = _comparable(scope, left, right.type, span)
        left, right = (scope.types.convert(x, reshaped(type, x.type)) for x in (left, right))
        return _compare(scope, left, operator, right, span)
    for side in (left, right):
        if not scope.types.fits(side.type, ir.REAL):
            message = f"`{operator}` compares numbers, but {quote(side.span)} is "
            hint = "use `==`, `!=` or `in`; for an order, give each value a number in a map"
            raise error(message + describe(side.type), sign.span, hint)
    left, right = _as_numbers(scope, (left, right))
    return _compare(scope, left, operator, right, span)


def _compare(scope: Scope, left: ir.Expr, operator: Any, right: ir.Expr, span: Span) -> ir.Expr:
    return fold(
        scope, ir.Compare(type=ir.BOOL, span=span, operator=operator, left=left, right=right)
    )


def _comparable(scope: Scope, left: ir.Expr, other: ir.Type, span: Span) -> ir.Type:
    type = scope.types.join(left.type, other)
    if type is None:
        message = f"{quote(left.span)} is {describe(left.type)}, which cannot be compared with "
        sides = left.type, other
        is_quoted = ir.STRING in sides and any(isinstance(side, ir.Enum) for side in sides)
        hint = "write a member without quotes" if is_quoted else None
        raise error(message + describe(other), span, hint)
    if containers.has_map(type):
        raise error("maps cannot be compared", span, "compare their values for a key")
    return type


def _contains(scope: Scope, item: ir.Expr, whole: ir.Expr | ir.Range, span: Span) -> ir.Expr:
    if isinstance(whole, ir.Range):
        return with_local(scope, scope.as_number(item), partial(_in_range, scope, whole, span))
    if whole.type == ir.STRING:
        item = scope.expect(item, ir.STRING)
        if isinstance(item, ir.Literal) and len(item.value) != 1:
            raise error("`in` looks for one character in a string", item.span)
    elif not parts(whole.type):
        raise mismatch(whole, "an array, a map, a range or a string")
    else:
        if getattr(whole.type, "length", None) == 0:
            return literal(False, ir.BOOL, span)
        type = _comparable(scope, item, parts(whole.type)[0], span)
        item, whole = containers.keyed(scope, item, whole, type)
    return fold(scope, ir.Contains(type=ir.BOOL, span=span, item=item, container=whole))


def _in_range(scope: Scope, whole: ir.Range, span: Span, item: ir.Expr) -> ir.Expr:
    low, item, high = _as_numbers(scope, (whole.low, item, whole.high))
    tests = [_compare(scope, low, "<=", item, span), _compare(scope, item, "<=", high, span)]
    if item.type == ir.REAL:
        fraction = _binary(scope, "%", item, literal(1.0, ir.REAL, span), span)
        tests.append(_compare(scope, fraction, "==", literal(0.0, ir.REAL, span), span))
    return connected("and", tests, span)


def _call(scope: Scope, tree: Tree) -> ir.Expr:
    name, *arguments = tree.children
    function, symbol = name.name, scope.find(name.name)
    is_generator = bool(arguments) and arguments[0].kind == "generator"
    if is_generator and (symbol or function not in _REDUCTIONS):
        hint = "to pass an array, put it in `[ ]`"
        message = "only `sum`, `prod`, `any`, `all`, `min` and `max` take a generator"
        raise error(message, tree.span, hint)
    if symbol and scope.use(name):
        return call_declared(scope, symbol, tree, name, arguments)
    if function in spelling.DISTRIBUTIONS:
        hint = f"draw from it first, as in `n ~ {spelling.shortened(tree.text, 40)}`"
        if not scope.in_body:
            hint = "it can be a whole policy or `def`, as in `uniform([go(d) for d in Way])`"
        raise error(f"`{function}` is a distribution, not a value", tree.span, hint)
    if function not in spelling.FUNCTIONS:
        raise _unknown(scope, name)
    if function in _REDUCTIONS and len(arguments) == 1:
        return _reduction(scope, function, arguments[0], tree.span)
    if function not in ("min", "max") or not arguments:
        check_count(tree, function, _USAGES.get(function, ["x"]), len(arguments))
    if function in ("linspace", "geomspace"):
        return containers.spaced(scope, function, arguments, tree.span)
    return applied(scope, function, scope.each(arguments, scope.check), tree.span)


def applied(scope: Scope, function: Any, values: list[ir.Expr], span: Span) -> ir.Expr:
    if function == "len":
        if not parts(values[0].type) and values[0].type != ir.STRING:
            raise mismatch(values[0], "an array, a map or a string")
        return containers.call(scope, function, values[0], span)
    values = _as_numbers(scope, values)
    type = values[0].type
    if function in ("floor", "ceil", "round"):
        if type == ir.INT:
            return values[0]
        type = ir.INT
    elif function == "sign":
        type = ir.INT
    elif function in spelling.REAL_FUNCTIONS:
        type, values = ir.REAL, [scope.types.convert(value, ir.REAL) for value in values]
    return fold(scope, ir.Call(type=type, span=span, function=function, arguments=tuple(values)))


def _reduction(scope: Scope, function: str, argument: Tree, span: Span) -> ir.Expr:
    if argument.kind == "comprehension":
        argument = argument.children[0]
    if argument.kind == "generator":
        item, *clauses = argument.children
        return _generator(scope, function, item, clauses, span)
    over, type = containers.iterable(scope, argument)
    local = scope.context.fresh_local("", type, argument.span)
    if containers.length(over) == 0 and function in ("any", "all"):
        return _empty_reduction(function, 1, span)
    return _reduced(scope, function, local, over, None, local, span)


def _comprehension(scope: Scope, tree: Tree) -> ir.Expr:
    item, *clauses = tree.children[0].children
    return _array_of(scope, item, clauses, tree)


def _map_comprehension(scope: Scope, tree: Tree) -> ir.Expr:
    key, value, *clauses = tree.children
    scope.context.evaluator.spend(_CHECKING_TWICE, tree.span)
    keys, values = (_array_of(scope, item, clauses, tree) for item in (key, value))
    return containers.zipped(scope, keys, values, tree.span)


def _array_of(scope: Scope, item: Tree, clauses: list[Tree], tree: Tree) -> ir.Expr:
    # A constant array may have a condition, or rows of different lengths.
    is_constant = scope.constant or not may_vary(scope, tree)
    result = _generator(replace(scope, constant=is_constant), "array", item, clauses, tree.span)
    if len(clauses) > 1:
        return _flattened(scope, result, len(clauses) - 1)
    if is_constant and not scope.constant and is_ragged(result.type):
        return evaluated(scope, result, "the length of an array")
    return result


def may_vary(scope: Scope, tree: Tree) -> bool:
    """Whether the tree has a declared name that is not a constant's."""
    symbols = filter(None, map(scope.find, tree.names()))
    return not all(isinstance(symbol.value, ir.Literal) for symbol in symbols)


def _flattened(scope: Scope, nested: ir.Expr, levels: int) -> ir.Expr:
    constant = evaluated(scope, nested, "an array with several `for`")
    value, (type,) = constant.value, parts(constant.type)
    for _ in range(levels):
        value, (type,) = tuple(item for row in value for item in row), parts(type)
    return literal(value, ir.Array(element=type, length=len(value)), nested.span)


def _generator(scope: Scope, function: str, item: Tree, clauses: list[Tree], span: Span) -> ir.Expr:
    if not clauses:
        return scope.check(item)
    name, domain, test = clauses[0].children
    inner, context = scope.inner(clauses[-1]), scope.context
    over = local = None
    with context.attempt():
        over, type = containers.iterable(scope, domain)
        local = context.fresh_local(name.name, type, name.span)
    if function not in ("min", "max") and containers.is_empty_array(over):
        for tree in (item, *clauses):
            scope.count_as_read(tree)
        return _empty_reduction(function, len(clauses), span)
    inner.declare(name, "loop variable", local)
    with context.deeper(clauses[0]):
        value, condition = scope.both(
            lambda: _generator(inner, function, item, clauses[1:], span),
            lambda: inner.condition(test) if test else None,
        )
    if over is None or local is None:
        raise SpecError
    if function in ("min", "max") and clauses[1:] and isinstance(value, ir.Reduce):
        tests = [condition, _has_items(scope, value)]
        condition = connected("and", [test for test in tests if test], span)
    return _reduced(scope, function, local, over, condition, value, span)


def _empty_reduction(function: str, loops: int, span: Span) -> ir.Expr:
    if function in ("any", "all"):
        return literal(function == "all", ir.BOOL, span)
    type: ir.Type = ir.INT
    for _ in range(loops if function == "array" else 0):
        type = ir.Array(element=type, length=0)
    return literal({"sum": 0, "prod": 1}.get(function, ()), type, span)


def _has_items(scope: Scope, loop: ir.Reduce) -> ir.Expr:
    """An inner loop that is empty has no least or greatest item, and is passed over."""
    always = literal(True, ir.BOOL, loop.span)
    return fold(scope, loop.model_copy(update={"type": ir.BOOL, "function": "any", "item": always}))


def _reduced(
    scope: Scope,
    function: Any,
    local: ir.Local,
    over: ir.Expr | ir.Range,
    condition: ir.Expr | None,
    item: ir.Expr,
    span: Span,
) -> ir.Expr:
    if function != "array":
        item = scope.expect(item, ir.BOOL) if function in ("any", "all") else scope.as_number(item)
    length = None if condition else containers.length(over)
    type = ir.Array(element=item.type, length=length) if function == "array" else item.type
    node = ir.Reduce(
        type=type, span=span, function=function, name=local.name, over=over, condition=condition,
        item=item,
    )  # fmt: skip
    if function == "array" and length is None and not scope.constant:
        if is_closed(node):
            return evaluated(scope, node, "the length of an array")
        hint = "`uniform` takes an array of any length, and `sum`, `min` and the like a generator"
        raise error("the length of this array must be a constant", span, hint)
    return fold(scope, node)


RULES: dict[str, Rule] = {
    "NUMBER": _number,
    "STRING": _string,
    "truth": _truth,
    "name": _name,
    "next": next_state,
    "signed": _signed,
    "sum": _addition,
    "product": _product,
    "power": _power,
    "comparison": _comparison,
    "not": _negation,
    "conjunction": _logic,
    "disjunction": _logic,
    "conditional": _conditional,
    "array": containers.array,
    "NUMBERS": containers.numbers,
    "map": containers.mapping,
    "index": containers.index,
    "range": containers.range_array,
    "call": _call,
    "comprehension": _comprehension,
    "map_comprehension": _map_comprehension,
}
