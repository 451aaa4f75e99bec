"""Parses a PRISM model and a property into the records of `syntax`.

A construct that cannot be translated is refused here, by its name.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from math import inf
from typing import Any

from lark import Transformer_NonRecursive
from lark.exceptions import VisitError

from mdpc import limits
from mdpc.diagnostics import Source, Span, SpecError, error
from mdpc.formats.parsing import parse
from mdpc.formats.prism import syntax
from mdpc.formats.prism.syntax import TRUE, Bound, Declaration, Expr, Path, Property, integer, plus

_IS_CHAIN = {"mdp": False, "nondeterministic": False, "dtmc": True, "probabilistic": True}
_CONTINUOUS = ("ctmc", "stochastic")
_FUNCTIONS = ("min", "max", "floor", "ceil", "round", "pow", "mod", "log")
_FILTERS = ("min", "max", "avg", "state")
_LAST_WORD = re.compile(r"\b[A-Za-z_]\w*$")
_PROPERTY_FORM = """write a property such as Pmax=? [ F "goal" ], with one of F, U, G and X"""
# Kinds of property that the grammar leaves out, each with a pattern that marks its operator.
_OTHER_LOGICS = {
    "a conditional property": r"\|\|",
    "a nested operator": r"\[.*?\b([PRST](?:min|max)?|LRA\w*)\s*[{<>=][^\[\]&|FGU]*\[",
    "a CTL property": r"\b([AE])\s*\[",
    "an LTL property": r"\[.*?\b[FGXU]\b.*?\b([FGXU])\b"  # two temporal operators
    r"|\[.*?\b(W|R|GF|FG)\b"  # weak until, release, or two written as one word
    r"|\[.*?[!&|>][\s(]*\b([FGX])\b",  # one under a Boolean operator
}
_UNSUPPORTED = {
    "system": "system ... endsystem",
    "observables": "observables",
    "invariant": "invariant",
}
_OPERATORS = {
    "conditional": "?",
    "disjunction": "|",
    "conjunction": "&",
    "logical_not": "!",
    "sum": "+",
    "subtracted": "-",
}
_RECORDS = {"formula": syntax.Formula, "init": syntax.Init, "reward": syntax.Reward}
_PATH_FIELDS = {
    "eventually": ("bounds", "target"),
    "until": ("holds", "bounds", "target"),
    "always": ("bounds", "holds"),
    "next": ("target",),
    "cumulative": ("bounds", "discount"),
    "discounted": ("discount",),
    "instant": ("steps",),
    "long_run": (),
    "steady_state": ("holds",),
}


def parse_model(source: Source) -> list[Declaration]:
    return _read(source, "model")


def parse_expression(source: Source) -> Expr:
    return _read(source, "expression")


def _parse_property(source: Source) -> Property:
    for word in ("multi", "quantile"):
        if (start := source.text.find(f"{word}(")) >= 0:
            raise error(f"{word} is not supported", Span(source, start, start + len(word)))
    try:
        return _read(source, "property", _PROPERTY_FORM)
    except SpecError:
        # The contents of labels and comments are blanked out, so that offsets stay as they are.
        text = re.sub(r'"[^"\n]*"|//.*', lambda found: "_" * len(found[0]), source.text)
        for what, pattern in _OTHER_LOGICS.items():
            if found := re.search(pattern, text, re.DOTALL):
                span = Span(source, *found.span(found.lastindex or 0))
                raise error(f"{what} is not supported", span, _PROPERTY_FORM) from None
        raise


def _read(source: Source, start: str, hint: str | None = None) -> Any:
    try:
        return _Records(source).transform(parse("prism", source, start, hint))
    except VisitError as fault:
        raise fault.orig_exc from None
    except SpecError as fault:
        span = fault.diagnostics[0].span
        if span and span.text == "(":
            before = source.text, max(0, span.start - 80), span.start
            if call := _LAST_WORD.search(*before):
                raise error(f"the function {call[0]} is not supported", span) from None
        raise


class _Records(Transformer_NonRecursive):
    def __init__(self, source: Source) -> None:
        super().__init__(visit_tokens=False)
        self.source = source

    def __default__(self, rule: str, children: list[Any], meta: Any) -> Any:
        span = Span(self.source, getattr(meta, "start_pos", 0), getattr(meta, "end_pos", 0))
        if rule in _UNSUPPORTED:
            raise error(f"{_UNSUPPORTED[rule]} is not supported", span)
        for build in (_expression, _part_of_module, _declaration, _part_of_property):
            if (record := build(rule, children, span)) is not None:
                return record
        return children[0]  # a keyword, or a rule that only wraps another


def _expression(rule: str, children: list[Any], span: Span) -> Expr | None:
    match rule, children:
        case "name" | "quoted", [word]:
            return Expr("name", text=str(word), span=span)
        case "truth", [word]:
            return Expr("bool", text=str(word), span=span)
        case "number", [digits]:
            return _number(digits, span)
        case "binary", [left, sign, right]:
            return _node({"^": "pow", "%": "mod"}.get(sign, str(sign)), [left, right], span)
        case "binary", [_, sign, *_]:
            hint = f"add brackets: (a {sign} b) {sign} c, or a {sign} (b {sign} c)"
            raise error(f"PRISM and Storm group a chain of {sign} in opposite ways", span, hint)
        case "call", [function, *arguments]:
            if function not in _FUNCTIONS:
                raise error(f"the function {function} is not supported", span)
            return _node(str(function), arguments, span)
    return _node(_OPERATORS[rule], children, span) if rule in _OPERATORS else None


def _number(digits: str, span: Span) -> Expr:
    value = float(digits)
    if value >= (2**63 if digits.isdigit() else inf):
        raise error("this number is too large", span)
    if digits.isdigit():
        return Expr("int", text=digits.lstrip("0") or "0", span=span)
    return Expr("double", text=repr(value), span=span)


def _node(kind: str, operands: list[Expr], span: Span) -> Expr:
    node = Expr(kind, tuple(operands), span=span)
    if node.depth > limits.NESTING:
        raise error(f"this expression nests deeper than the limit of {limits.NESTING}", span)
    return node


def _part_of_module(rule: str, children: list[Any], span: Span) -> Any:
    match rule, children:
        case "integer" | "boolean", [name, *bounds, initial]:
            return syntax.Variable(name, tuple(bounds), initial)
        case "unbounded", [word]:
            raise error(f"a variable of type {word} is not supported", span, "give it a range")
        case "command", [action, guard, *branches]:
            return syntax.Command(action, guard, tuple(branches))
        case "action", [name]:
            return name or syntax.named("")
        case "branch" | "certain", [*probability, update]:
            return syntax.Branch(probability[0] if probability else integer(1), update)
        case "update" | "renaming", _:
            return tuple(children)
        case "assignment", [primed, value]:
            place = Span(span.source, primed.start_pos, primed.end_pos)
            return syntax.Assignment(Expr("name", text=primed[:-1].strip(), span=place), value)
        case "setting", [token]:
            name, _, digits = token[1:-1].partition("'")
            target = Expr("name", text=name, span=span)
            return syntax.Assignment(target, _number(digits.lstrip("= "), span))
    return None


def _declaration(rule: str, children: list[Any], span: Span) -> Any:
    match rule, children:
        case "model", _:
            return children
        case "kind", [word]:
            if word in _CONTINUOUS:
                return syntax.Kind(is_chain=True, has_rates=True)
            if word not in _IS_CHAIN:
                raise error(
                    f"the model type {word} is not supported, only mdp, dtmc and ctmc", span
                )
            return syntax.Kind(_IS_CHAIN[word])
        case "old_type", _:
            return "double"
        case "constant", [stated, name, value]:
            return syntax.Constant(name, stated and str(stated), value)
        case "module", [name, *parts]:
            variables = tuple(part for part in parts if isinstance(part, syntax.Variable))
            commands = tuple(part for part in parts if isinstance(part, syntax.Command))
            return syntax.Module(name, variables, commands)
        case "copy", [name, original, *renamings]:
            return syntax.Copy(name, original, tuple(renamings))
        case "rewards", [name, *items]:
            return syntax.Rewards(str(name or ""), tuple(items))
    return _RECORDS[rule](*children) if rule in _RECORDS else None


def _part_of_property(rule: str, children: list[Any], span: Span) -> Any:
    match rule, children:
        case "property", [*_, query]:
            return replace(query, span=span)
        case "query", [word, rewards, optimum, question, path, old_filter]:
            letter = "S" if word.startswith("LRA") else word[0]
            optimum = optimum or (word[-3:] if word.endswith(("min", "max")) else "")
            if question != "=?":
                raise _threshold(letter, rewards, optimum, *question)
            return Property(letter, str(optimum), rewards and str(rewards), path, old_filter, span)
        case "bounds", _:
            return children
        case "question", _:
            return "=?"
        case "threshold", [sign, _]:
            return sign, span
        case "filter", [operator, query, states]:
            if operator.text not in _FILTERS or query.filter:
                hint = f"the filters are {', '.join(_FILTERS)}, one at a time"
                raise error(f"the filter {operator.text} is not supported here", span, hint)
            return replace(query, filter=syntax.Filter(operator.text, states or TRUE))
        case "old_filter", [states, optimum]:
            return syntax.Filter(str(optimum or "state"), states)
        case "range", [sign, limit]:  # becomes the pair of its least and its greatest integer
            limit = plus(limit, {"<": -1, ">": 1}[sign]) if sign in ("<", ">") else limit
            return (None, limit) if sign.startswith("<") else (limit, None)
        case "exactly" | "window", _:
            return children[0], children[-1]
        case "bound" | "named_bound", [*rewards, ends]:
            return Bound(str(rewards[0]) if any(rewards) else None, *ends)
    return _path(rule, children) if rule in _PATH_FIELDS else None


def _threshold(letter: str, rewards: str | None, optimum: str, sign: str, span: Span) -> SpecError:
    operator = letter + (f"{{{rewards}}}" if rewards else "")
    # Without min or max, a threshold must hold under every policy, and so under the worst one.
    optimum = optimum or ("min" if sign.startswith(">") else "max")
    hint = f"ask for {operator}{optimum}=? and compare that value"
    return error("a threshold is not supported: a spec's value is a number", span, hint)


def _path(rule: str, children: list[Any]) -> Path:
    """The first upper bound on steps is kept apart from the others: it becomes the horizon."""
    parts = dict(zip(_PATH_FIELDS[rule], children, strict=True))
    others = []
    for bound in parts.get("bounds") or ():
        if bound.high and not bound.rewards and "steps" not in parts:
            parts["steps"], bound = bound.high, replace(bound, high=None)
        others += [bound] if bound.low or bound.high else []
    kind = {"eventually": "until", "discounted": "cumulative"}.get(rule, rule)
    parts["bounds"] = tuple(others)
    return Path(kind, **parts)


def read_property(wanted: str | None, file: Source | None) -> tuple[Property, list[Declaration]]:
    """The property, and the constants, formulas and labels that the file declares."""
    if file is None and wanted is None:
        hint = """such as --property 'Pmax=? [ F "goal" ]'"""
        raise error("a PRISM model needs a property, which says what to optimise", hint=hint)
    parts: list[Any] = parse("properties", file).children if file else []
    declared = [part for part in parts if part.type == "DECLARATION"]
    declarations = parse_model(_only(declared, file)) if file else []
    if file is None or "[" in (wanted or ""):
        return _parse_property(Source("--property", wanted or "")), declarations
    chosen = _pick(wanted, [part for part in parts if part.type == "PROPERTY"], file)
    return _parse_property(_only([chosen], file)), declarations


def _pick(wanted: str | None, properties: list[Any], file: Source) -> Any:
    """The property with this name or position from 1, or the file's only property."""
    names = [_name(text) or str(position) for position, text in enumerate(properties, 1)]
    for position, (name, text) in enumerate(zip(names, properties, strict=True), 1):
        if len(names) == 1 if wanted is None else wanted.strip('" ') in (name, str(position)):
            return text
    hint = f"give --property one of {', '.join(names)}" if names else None
    if wanted is None:
        raise error(f"{file.name} has {len(names)} properties", hint=hint)
    raise error(f"{file.name} has no property {wanted}", hint=hint)


def _name(text: str) -> str | None:
    match = re.match(r'"([^"]*)"\s*:', text)
    return match and match[1]


def _only(parts: Iterable[Any], file: Source) -> Source:
    """The file with all else blanked out, so that messages keep their lines and columns."""
    pieces, end = [], 0
    for part in parts:
        pieces += [re.sub(".", " ", file.text[end : part.start_pos]), part]
        end = part.end_pos
    return Source(file.name, "".join(pieces))
