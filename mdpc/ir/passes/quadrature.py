"""Replaces each real draw by a categorical draw among the nodes of a quadrature rule.

The rules have equally spaced nodes: in the value of a uniform draw, and in the normal score of any
other. On the whole line such a rule converges exponentially for a smooth integrand (Trefethen and
Weideman, 2014), and at a kink with the square of the spacing, where a Gaussian rule converges only
with the first power of the number of nodes. The nodes are scaled to give the exact variance.

At a jump any rule converges only with the first power. So a node stands for a cell, an interval of
cumulative probability, and a cell that holds a threshold is split there into two, each with a node.
"""

import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from mdpc import ir
from mdpc.ir.passes import build
from mdpc.ir.visit import blocks_of, rewrite

# The numbers of nodes that a rule may have.
NODES = tuple(sorted({2**k for k in range(1, 18)} | {3 * 2**k for k in range(16)}))

PerNode = Callable[[int], np.ndarray]  # a number for each node, given how many there are

_TAIL = 1e-15  # of probability; beyond it no cell is split, so that every quantile is finite
_ROUNDS_OF_A_LOOP = 4  # assumed of a loop whose length is not constant


@cache
def normal_rule(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and weights for the standard normal distribution."""
    # The tails that are left out lose no more than the spacing does, at a kink or without one.
    reach = math.sqrt(min(math.pi * count / 2, 6 * math.log(count)))
    nodes = reach * (2 * _midpoints(count) - 1)
    weights = np.exp(-(nodes**2) / 2)
    weights /= weights.sum()
    return nodes / math.sqrt((weights * nodes**2).sum()), weights


def _midpoints(count: int) -> np.ndarray:
    return (np.arange(count) + 0.5) / count


def _uniform_levels(count: int) -> np.ndarray:
    """The probabilities whose quantiles are the nodes of a uniform draw."""
    return 0.5 + (_midpoints(count) - 0.5) / math.sqrt(1 - count**-2)


def _normal_levels(count: int) -> np.ndarray:
    """The probabilities whose quantiles are the nodes of any other draw."""
    return np.array([math.erfc(-z / math.sqrt(2)) / 2 for z in normal_rule(count)[0].tolist()])


def with_quadrature(body: ir.Body, nodes: int | ir.Expr, most: int = 0) -> ir.Body:
    """`nodes` is the number for each draw, or a real expression for one of NODES up to `most`."""

    counts = [count for count in NODES if count <= most]

    def column(numbers: PerNode, draw: ir.Draw) -> ir.Expr:
        if isinstance(nodes, int):
            return build.array(numbers(nodes).tolist(), draw.span)
        rows = ir.Array(element=ir.REAL, length=None)
        rules = build.array((tuple(numbers(count).tolist()) for count in counts), draw.span, rows)
        return build.index(
            rules, build.call("bisect", build.array(map(float, counts), draw.span), nodes)
        )

    def replace(draw: ir.Node) -> ir.Node | ir.Body:
        if not (isinstance(draw, ir.Draw) and draw.is_real):
            return draw
        node = build.local("quadrature node", ir.INT, draw.span)

        def read(numbers: PerNode) -> ir.Expr:
            return build.index(column(numbers, draw), node)

        checks, value = _at_node(draw, read)
        choice = build.draw(node, "categorical", column(partial(_weights, draw), draw))
        if isinstance(draw, ir.ThresholdDraw):
            return *checks, *_with_split_cells(draw, choice, value, read)
        return *checks, choice, build.assign(draw.target, value)

    return rewrite(body, replace)


def _weights(draw: ir.Draw, count: int) -> np.ndarray:
    is_uniform = draw.distribution == "real_uniform"
    return np.full(count, 1 / count) if is_uniform else normal_rule(count)[1]


def _with_split_cells(
    draw: ir.ThresholdDraw, choice: ir.Draw, at_node: ir.Expr, read: Callable[[PerNode], ir.Expr]
) -> Iterator[ir.Statement]:
    def local(name: str) -> ir.Local:
        return build.local(f"quadrature {name}", ir.REAL, draw.span)

    def edges(count: int) -> np.ndarray:
        return np.append(0, np.cumsum(_weights(draw, count))).clip(_TAIL, 1 - _TAIL)

    levels = [local(f"threshold {place}") for place in range(len(draw.thresholds))]
    low, high, value = map(local, ("cell's start", "cell's end", "value"))
    side = build.local("quadrature side", ir.INT, draw.span)
    for level, threshold in zip(levels, draw.thresholds, strict=True):
        yield build.assign(level, ir.Cumulative(at=threshold, **_distribution(draw)))
    yield choice
    yield build.assign(low, read(lambda count: edges(count)[:-1]))
    yield build.assign(high, read(lambda count: edges(count)[1:]))
    yield build.assign(value, at_node)
    middle = build.binary(build.plus(low, high), "*", 0.5)
    for level in levels:
        above = build.binary(build.minus(high, level), "/", build.minus(high, low))
        is_above = build.compare(side, "==", 1)
        yield from build.when(
            build.all_of(build.compare(low, "<", level), build.compare(level, "<", high)),
            build.draw_side(side, above),
            build.assign(low, build.choice(is_above, level, low)),
            build.assign(high, build.choice(is_above, high, level)),
            build.assign(value, ir.Quantile(at=middle, **_distribution(draw))),
        )
    yield build.assign(draw.target, value)


def _at_node(draw: ir.Draw, read: Callable[[PerNode], ir.Expr]) -> tuple[ir.Body, ir.Expr]:
    """The value of a draw at the node, and the checks that its arguments need."""
    match draw.distribution, draw.arguments:
        case "normal" | "lognormal", (mean, sd):
            value = build.plus(mean, build.binary(sd, "*", read(lambda n: normal_rule(n)[0])))
            check = _check(draw, "standard deviation", sd, ">=")
            return check, value if draw.distribution == "normal" else build.call("exp", value)
        # These two quantiles take a search, so they are tabulated if their shapes are constant.
        case "gamma", (ir.Literal(value=shape), scale) if 0 < shape < math.inf:
            standard = read(_quantiles("gammaincinv", shape))
            return _check(draw, "scale", scale, ">"), build.binary(standard, "*", scale)
        case "beta", (ir.Literal(value=a), ir.Literal(value=b)) if 0 < min(a, b) < a + b < math.inf:
            return (), read(_quantiles("betaincinv", a, b))
    level = read(_uniform_levels if draw.distribution == "real_uniform" else _normal_levels)
    return (), ir.Quantile(at=level, **_distribution(draw))


def _distribution(draw: ir.Draw) -> dict[str, Any]:
    """The fields of a function of the draw's distribution."""
    shared = {name: getattr(draw, name) for name in ("distribution", "arguments", "span")}
    return shared | {"type": ir.REAL}


def _quantiles(function: str, *shapes: float) -> PerNode:
    from scipy import special

    return lambda count: getattr(special, function)(*shapes, _normal_levels(count))


def _check(draw: ir.Draw, name: str, argument: ir.Expr, comparison: str) -> ir.Body:
    condition = build.compare(argument, comparison, 0.0)
    message = f"`{draw.distribution}` cannot have the {name} {{:g}}"
    return (ir.Require(condition=condition, message=message, details=(argument,), span=draw.span),)


def real_draws(body: ir.Body) -> int:
    """The most real draws on one path."""
    count = 0
    for statement in body:
        inner = max(map(real_draws, blocks_of(statement)), default=0)
        count += inner * _rounds(statement) + (isinstance(statement, ir.Draw) and statement.is_real)
    return count


def _rounds(statement: ir.Statement) -> int:
    match statement:
        case ir.For(over=ir.Range(low=ir.Literal(value=low), high=ir.Literal(value=high))):
            return max(0, high - low + 1)
        case ir.For(over=ir.Expr(type=ir.Array(length=int(length)))):
            return length
        case ir.For() | ir.While():
            return _ROUNDS_OF_A_LOOP
    return 1
