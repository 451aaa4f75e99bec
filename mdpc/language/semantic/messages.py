"""Messages and hints that several checks share. Run-time errors use some of the hints too."""

from fractions import Fraction

from mdpc import ir, limits
from mdpc.diagnostics import Diagnostic, Span, SpecError, error
from mdpc.language import spelling
from mdpc.language.syntax.tree import Tree
from mdpc.language.types import describe

MAP_ORDER = "a distribution is written `{outcome: probability}`"


def quote(span: Span) -> str:
    return f"`{spelling.excerpt(span)}`"


def mismatch(
    expr: ir.Expr, wanted: str, subject: str | None = None, hint: str | None = None
) -> SpecError:
    needed = f"{subject} is {wanted}" if subject else f"this must be {wanted}"
    return error(f"{needed}, but {quote(expr.span)} is {describe(expr.type)}", expr.span, hint)


def range_hint(expr: ir.Expr) -> str | None:
    """For an integer that stands where a range should."""
    if expr.type != ir.INT:
        return None
    count = "n" if "-" in expr.span.text else expr.span.text
    return f"a range is written with both its ends, as in `0..{count}` or `1..{count}`"


def advice(expr: ir.Expr, wanted: ir.Type) -> str | None:
    text, start, end = expr.span.source.text, expr.span.start, expr.span.end
    if expr.type == ir.REAL and text.startswith(":", end):
        return MAP_ORDER
    if wanted == ir.INT and expr.type == ir.REAL:
        if text.startswith("..", end) or text.endswith("..", 0, start):
            return "a range has integer ends; write `real(0.1, 0.5)`, or list numbers: `[0.1, 0.5]`"
        if isinstance(expr, ir.Binary) and expr.operator == "/":
            return "`/` always gives a real number; `//` divides and rounds down"
        return "say how to round it, with `floor`, `ceil` or `round`"
    if wanted == ir.BOOL and expr.type in (ir.INT, ir.REAL):
        if text.endswith(" or ", 0, start) and expr.span.text.isdigit():
            return "to compare with several values, write `x in [1, 2]`"
        if expr.span.text in ("0", "1"):
            return f"write `{'true' if expr.span.text == '1' else 'false'}`"
        return f"a number is never a condition; compare it, as in {quote(expr.span)[:-1]} > 0`"
    if isinstance(expr.type, ir.Map) and not isinstance(wanted, ir.Map):
        return "to draw one of a map's keys, write `~` in place of `=`"
    if isinstance(wanted, ir.Enum) and expr.type == ir.STRING:
        return "write a member without quotes"
    return None


def clash(name: Tree, kind: str, first: Span) -> Diagnostic:
    message = f"`{name.name}` is already the name of {with_article(kind)}"
    related = ((first, "declared here"),) if first.source is name.source else ()
    hint = "choose another name"
    if kind == "local":
        hint += f", or write `{name.name} = ...` to change it"
    return Diagnostic("error", message, name.span, hint, related=related)


def with_article(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


def too_many_actions(count: int, span: Span) -> SpecError:
    message = f"this makes {count:,} actions, more than the limit of {limits.ACTIONS:,}"
    return error(message, span, "use coarser parameters, or make the choice in several steps")


def exact_fractions(probabilities: list[float]) -> str | None:
    """A hint, if these look like rounded fractions that add up to 1."""
    if len(probabilities) > 100 or not all(0 <= p <= 1 for p in probabilities):
        return None
    exact = [Fraction(p).limit_denominator(12) for p in probabilities]
    rounded = {f: p for f, p in zip(exact, probabilities, strict=True) if abs(f - p) > 1e-12}
    if sum(exact) != 1 or not rounded or any(abs(f - p) > 0.01 for f, p in rounded.items()):
        return None
    return "write " + " and ".join(f"{f} for {p:.12g}" for f, p in rounded.items())


def per_cent(value: float) -> str | None:
    """A hint, if a number that must be from 0 to 1 looks like a percentage."""
    return f"for {value:g}% write {value / 100:g}" if 2 < value <= 100 else None


def not_finite(value: float, span: Span) -> SpecError:
    return error(f"{quote(span)} is {value}, but it must be finite", span)


def no_uniform_start(name: str, span: Span) -> SpecError:
    message = f"`{name}` needs a start value: without two ends it cannot start uniformly"
    hint = f"give it one with `=` or in `start {{ }}`; in a condition, write `{name} == VALUE`"
    return error(message, span, hint)
