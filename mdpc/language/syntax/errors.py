"""The messages for syntax errors, with special ones for common mistakes."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from mdpc import limits
from mdpc.diagnostics import Diagnostic, Source, Span, SpecError, error
from mdpc.language import spelling
from mdpc.language.syntax.lexer import CLOSERS, OPERATORS
from mdpc.language.syntax.tree import Tree

_ASCII_FORMS = {
    **dict.fromkeys("“”„‟«»″＂", '"'),
    **dict.fromkeys("‘’′´ʼ`＇", "'"),
    **dict.fromkeys("−–—‐‑‒﹣", "-"),
    **dict.fromkeys("→⟶⇒➔➜↦", "->"),
    **dict.fromkeys("×·⋅∗✕", "*"),
    **dict.fromkeys("∼˜～", "~"),
    **{"÷": "/", "∕": "/", "≤": "<=", "≥": ">=", "≠": "!=", "…": "..", "∈": "in", "←": "="},
    **{"∧": "and", "∨": "or", "¬": "not", "、": ",", "²": "** 2", "³": "** 3", "½": "1/2"},
}
# Hints by pattern. The line is matched with ‸ inserted before the unexpected token.
_IN_A_BLOCK = {
    r"^next ‸\w|^\w+‸\(.*\) *=|'‸'": "the next value of `x` is set with `x' = ...`",
    r"^(reward|cost)\(.*\) *‸=": "write `reward AMOUNT`; a function is declared with `def`",
    r"^let \w+ *‸~": "a draw needs no `let`: write `n ~ DISTRIBUTION`",
    r"^let \w+‸'": "the next state needs no `let`: write `x' = ...`",
    r"^(int|float|double|bool) ‸": "a local is declared `let NAME = VALUE`, without a type",
    r"^\w+'? *‸,.*=|= *\w+' *‸=": "set one variable in each statement",
    r"^(?!if|for|while).+‸(if|when)\b(?!.* (then|else) )": "write `if CONDITION { STATEMENT }`",
    r"^‸when\b": "a guard goes before the brace: `action NAME when CONDITION { ... }`",
    r"^terminal\b": "`terminate` ends the episode here; `terminal when` goes outside any block",
    r"^terminate ‸(reward|cost)": "pay first, and then `terminate`",
    r"‸(prob|with)\b|^‸[\d(.][^=]*->|^chance ‸\w": "write `chance { P -> STATEMENT; else -> ... }`",
    r"‸,.*->": "a line end or `;` separates the arms, and several statements need `{ }`",
    r"‸else +(?!if\b)\w": "the last arm is `else -> STATEMENT`",
    r"‸(elseif|elsif)\b|\belse ‸\w": "write `else if CONDITION { ... }` or `else { ... }`",
    r"‸else\b": "`else` must follow the `}` of an `if`",
    r"^end(if|for|while)? *‸$": "a block ends with `}`",
    r"^print‸": "`mdpc explain` and `mdpc simulate` show what an action does",
}
_OUTSIDE = {
    r"^(start|terminal) (‸if\b|\w+ *‸[=<>!])": r"write `\1 when CONDITION`, and compare with `==`",
    r"^start \S+ *‸,": "give each start state a line of its own",
    r"^init(ial)? ‸\w": "write `start STATE`, or give a variable its start: `var x: 0..9 = 0`",
    r"^(enum|states|actions|terminal) .*,\s*\n *(‸\w|.*‸->)": "remove the comma that ends the list",
    r"^action \w+ *‸,": "a table lists its `actions a, b`; in rules, each has its own `action`",
    r"^(var|const) [^([{]*‸,(?!\d)": r"declare one `\1` on each line",
    r"^var .*=.*‸grid\b": "the grid comes before the start value: `real(0, 1) grid 11 = 0`",
    r"^var .*\]‸\[": "an array has one index: declare `g[rows * columns]`",
    r"^var .*: *\{\w+‸,": "declare `enum Kind = a, b`, and use `Kind` as the domain",
    r"^(mdp|action) \w*(‸-\w| ‸\w+ *(\{|$)|‸\d)": "a name is one word, such as `grid_4x3`",
    r"^(states|actions) .*(\w ?‸[\w-]|‸\()": 'commas separate them; quote a name like "very low"',
    r"^(states|actions) .*‸\.\.": "a table lists each one; for a range, write rules with `var`",
    r"^\w+‸\(.*\) *=": "a function is declared `def NAME(a, b) = VALUE`",
    r"^‸(->|\(.*->)": "each row is written in full: `STATE, ACTION -> TARGET prob P reward VALUE`",
    r'^""‸"|^‸```': "a file holds only the model, and a comment begins with `#`",
}
_ANYWHERE = {
    r"<‸>": "write `!=`",
    r"==‸=|‸is\b": "compare with `==` or `!=`",
    r"‸(AND|OR|IN|And|Or)\b": "keywords are written in lower case",
    r"‸\|\w[^|]*\|(?!\|)": "write `abs(...)`",
    r"[\w\]]\[[^][]*‸,": "give each index its own brackets: `xs[i][j]`",
    r"[\w\]]\[[^][]*‸:": "there are no slices; write `[xs[i] for i in a..b]`",
    r"(?<![\w)\]])\([^()]*‸,(?!\d)": "there are no tuples; write an array, `[a, b]`",
    r"~ *\w+\(.*\w‸=": "arguments have no names; to compare, write `==`",
    r"(\b\d+ |\))‸\(": "to multiply, write `*`",
    r"^[^[]*\d ‸\d{3}\b": "digits are grouped with `_`, as in `1_000`",
}
# A pattern for the text from the token on, and what to write instead.
_FOREIGN_SIGNS = {
    r"&&?": "write `and`",
    r"\|\|?": "write `or`",
    r"!": "write `not`",
    r"\^": "a power is written `**`",
    r"\?": "write `if CONDITION then a else b`",
    r"//|/\*|%": "a comment begins with `#`",
    r"\\": "a line goes on after an operator or a comma, and inside brackets",
    r"=>": "write `->` for an arrow, or `>=` to compare",
    r"=<": "write `<=`",
    r":=|<-": "write `=`",
    r"\.[^\W\d]\w*": "there are no fields or methods; write a call such as `len(xs)`",
}
_FOREIGN_WORDS = {
    "elif": "write `else if`",
    "return": "`reward` pays, and `terminate` ends the episode",
    "pass": "a block may be empty: `{}`",
    "continue": "put the rest of the loop in an `if`",
    "probability": "write `prob`",
    "to": "a range is written `0..9`",
}
_SIGNS = ("to", "time", "then", "else", "in", "->", ":", "=", "~", ",", ")", "]", "}", "{")
EXPECTABLE = (*_SIGNS, "true", "STRING", "NAME", "_END", "BROKEN")
_OTHER_FORMATS = {
    "Cassandra's format": r"^[ \t]*(?:[TRO][ \t]*:.*:|values[ \t]*:[ \t]*(?:reward|cost))",
    "the PRISM language": r"^[ \t]*endmodule\b",
}
_USAGE = {
    "mdp": "mdp NAME",
    "const": "const NAME = VALUE",
    "def": "def NAME(a, b) = VALUE",
    "enum": "enum NAME = a, b, c",
    "policy": "policy NAME = ACTION",
    "states": "states a, b, c",
    "actions": "actions a, b, c",
    "final": "final reward VALUE",
    "subject": "subject to NAME <= VALUE",
    "count": "count VALUE as NAME",
    "observe": "observe VALUE, VALUE",
    "features": "features VALUE, VALUE",
    "view": "view { circle(x, y, 1) }",
    "endless": "endless cost inf` or `endless reward -inf",
    "var": "var NAME: 0..9 = VALUE",
    "action": "action NAME(n: 0..9) when CONDITION { ... }",
    "start": "start when CONDITION`, `start { ... }` or `start STATE prob P",
    "terminal": "terminal when CONDITION reward VALUE` or `terminal a, b reward VALUE",
    "race": "race { RATE -> STATEMENT; ... }",
    "let": "let NAME = VALUE",
    "for": "for NAME in 0..9 { ... }",
    "if": "if CONDITION { ... } else { ... }",
    "while": "while CONDITION { ... }",
    ",": "STATE, ACTION -> TARGET prob P reward VALUE",
}


class ErrorContext(NamedTuple):
    line: list[Tree]  # the tokens of the declaration or statement so far
    token: Tree  # the one that cannot come next
    expected: set[str]
    follows_value: bool
    unclosed: Tree | None  # the innermost open bracket, if nothing later closes it
    is_in_brackets: bool
    in_block: bool

    @property
    def last(self) -> Tree:
        return self.line[-1] if self.line else self.token

    @property
    def is_on_a_new_line(self) -> bool:
        return "\n" in self.token.source.text[self.last.end : self.token.start]

    @property
    def rest(self) -> str:
        """The text from the token to the end of its line."""
        start = self.token.start
        return self.token.source.text[start : start + 200].partition("\n")[0]


def _error(message: str, span: Span, hint: str | None) -> Diagnostic:
    return Diagnostic("error", message, span, hint)


def _stray_character(context: ErrorContext) -> Diagnostic | None:
    token, sign = context.token, context.token.text
    if token.kind != "STRAY":
        return None
    if sign == '"':
        return _error("this string is never closed", token.span, 'end it with `"` on the same line')
    name = unicodedata.name(sign, "control character").lower()
    plain = _ASCII_FORMS.get(sign, unicodedata.normalize("NFKC", sign))
    if not sign.isprintable():
        hint = "replace it by an ordinary space" if sign.isspace() else "delete it"
        hint = "save the file with the encoding UTF-8" if sign == "\0" else hint
        return _error(
            f"there is an invisible character here: U+{ord(sign):04X}, {name}", token.span, hint
        )
    if plain != sign and plain.isascii():
        plain = '"' if plain == "'" and "STRING" in context.expected else plain
        return _error(
            f"`{sign}` ({name}) is not part of the language", token.span, f"write `{plain}`"
        )
    quoting = None if context.in_block else "a table's name may hold anything if it is in quotes"
    return _error(f"`{sign}` is not part of the language", token.span, quoting)


def _pattern_hint(context: ErrorContext) -> str | None:
    start, token = (context.line or [context.token])[0].start, context.token
    line = f"{token.source.text[max(start, token.start - 200) : token.start]}‸{context.rest}"
    for pattern, hint in ((_IN_A_BLOCK if context.in_block else _OUTSIDE) | _ANYWHERE).items():
        if match := re.search(pattern, line):
            return match.expand(hint)
    return None


def _foreign_token(context: ErrorContext) -> Diagnostic | None:
    token = context.token
    for pattern, hint in _FOREIGN_SIGNS.items():
        is_comment = "#" in hint
        if (match := re.match(pattern, context.rest)) and not (is_comment and context.line):
            span = Span(token.source, token.start, token.start + match.end())
            return _error(f"`{match[0]}` means nothing here", span, hint)
    word = context.last if len(context.line) == 1 and context.last.text in _FOREIGN_WORDS else token
    if word.text in _FOREIGN_WORDS:
        return _error(f"`{word.text}` is not a keyword", word.span, _FOREIGN_WORDS[word.text])
    return None


def _decimal_comma(context: ErrorContext) -> Diagnostic | None:
    before, token, match = context.last, context.token, re.match(r",([0-9]+)", context.rest)
    if not (match and before.kind == "NUMBER" and before.end == token.start):
        return None
    span = Span(token.source, before.start, token.start + match.end())
    return _error(f"`{span.text}` has a decimal comma", span, _without_comma(before.text, match[1]))


def _without_comma(whole: str, fraction: str) -> str:
    thousands = f", or `{whole}_{fraction}` for thousands" * (len(fraction) == 3 and whole != "0")
    return f"write `{whole}.{fraction}`{thousands}"


def _equals(context: ErrorContext) -> Diagnostic | None:
    token, last = context.token, context.last
    if token.kind == "==" and "=" in context.expected and not context.follows_value:
        return _error("`==` compares; it does not set a value", token.span, "write `=`")
    takes_none = last.kind in ("prob", "reward", "cost") or (
        len(context.line) == 1 and last.kind in spelling.DECLARATIONS and not context.in_block
    )
    if token.kind in ("=", ":") and takes_none:
        return _error(f"`{last.text}` takes no `{token.text}`", token.span, "leave it out")
    if token.kind == "=" and context.follows_value:
        return _error("`=` sets a value; it does not compare", token.span, "write `==`")
    return None


def _update(context: ErrorContext) -> Diagnostic | None:
    token = context.token
    if (
        context.line
        and "=" in context.expected
        and (match := re.match(r"([-+*/])(=|\1$)", context.rest))
    ):
        target = token.source.text[context.line[0].start : context.last.end]
        hint = f"write `{target} = {target} {match[1]} ...`"
        if target in ("reward", "cost"):
            hint = f"`{target} AMOUNT` already adds to the total"
        return _error(f"there is no `{match[0]}`", token.span, hint)
    return None


def _first_word(context: ErrorContext) -> Diagnostic | None:
    """A line that begins with a word that is no keyword there."""
    word, token = context.last, context.token
    here = spelling.STATEMENTS | {"if", "for"} if context.in_block else spelling.DECLARATIONS
    is_name = len(context.line) == 1 and word.text.isidentifier() and word.text not in here
    if not is_name or not context.expected & {",", "~"}:
        return None
    hint = spelling.suggestion(word.text, here)
    if word.kind in spelling.DECLARATIONS:
        hint = "move it out of the block" + ", or write `let`" * (word.kind in ("var", "const"))
    elif not context.in_block and "->" in context.rest:
        hint = "the form is `STATE, ACTION -> TARGET`"
        return _error("a comma must follow a row's state", token.span, hint)
    elif not context.in_block and (word.kind in spelling.STATEMENTS or token.kind in ("'", "~")):
        hint = "statements go inside an `action { ... }`"
    elif not hint and token.kind == "=":
        hint = f"a constant is declared `const {word.text} = ...`"
    noun = "statement" if context.in_block else "declaration"
    return _error(f"a {noun} cannot begin with `{word.text}`", word.span, hint)


def _misplaced_if(context: ErrorContext) -> Diagnostic | None:
    token, choice = context.token, "if CONDITION then a else b"
    if token.kind != "if" or context.is_on_a_new_line:
        return None
    if "true" in context.expected:
        return _error(
            "an `if` inside an expression needs brackets", token.span, f"write `({choice})`"
        )
    if context.follows_value and " else " in context.rest:
        return _error("`if` cannot follow a value", token.span, f"write `{choice}`")
    return None


def _reserved(context: ErrorContext) -> Diagnostic | None:
    token, expected = context.token, context.expected
    if token.kind not in spelling.RESERVED or expected & {"NAME", "true", "BROKEN"} != {"NAME"}:
        return None
    hint = f'put it in quotes: "{token.text}"' if "STRING" in expected else "choose another"
    return _error(f"`{token.text}` is reserved, so it cannot be a name", token.span, hint)


def _apostrophe(context: ErrorContext) -> Diagnostic | None:
    token = context.token
    if token.kind == "'" and "STRING" in context.expected:
        return _error("a string cannot begin with `'`", token.span, 'use double quotes: "..."')
    if token.kind == "'" and context.last.kind == "]":
        return _error("the `'` goes before the index", token.span, "write it as in `xs'[i]`")
    return None


def _braces(context: ErrorContext) -> Diagnostic | None:
    token = context.token
    if token.kind in (":", "then") and context.expected & {"{", "true"} == {"{"}:
        return _error(
            f"a block begins with `{{`, not `{token.text}`", token.span, "write `{ ... }`"
        )
    if token.kind in (",", "}") and ":" in context.expected and context.follows_value:
        hint = "a map is written `{key: value}`, and a list of values `[a, b]`"
        return _error(f"expected `:` and a value, but found `{token.text}`", token.span, hint)
    return None


def _notation(context: ErrorContext) -> Diagnostic | None:
    token, last = context.token, context.last
    touches_number = last.kind == "NUMBER" and last.end == token.start
    if touches_number and token.kind in ("NAME", "(") and context.follows_value:
        return _error(
            f"an operator must follow `{last.text}`", token.span, "to multiply, write `*`"
        )
    if [t.kind for t in context.line[-2:]] == ["NUMBER", "%"]:
        hint = f"write `{context.line[-2].text} / 100`"
        return _error("`%` is the remainder, not per cent", last.span, hint)
    return None


_COMMON_MISTAKES: tuple[Callable[[ErrorContext], Diagnostic | None], ...] = (
    _foreign_token,
    _stray_character,
    _decimal_comma,
    _update,
    _equals,
    _first_word,
    _misplaced_if,
    _reserved,
    _apostrophe,
    _braces,
    _notation,
)


def explain(context: ErrorContext) -> Diagnostic:
    if hint := _pattern_hint(context):
        return replace(_first_word(context) or _unexpected(context), hint=hint)
    for mistake in _COMMON_MISTAKES:
        if diagnostic := mistake(context):
            return diagnostic
    return _unexpected(context)


def _unexpected(context: ErrorContext) -> Diagnostic:
    token, wanted = context.token, _wanted(context)
    found, span = f"`{spelling.shortened(token.text, 30)}`", token.span
    if token.kind == "_END" and token.text != ";":
        found, span = "the end of the line", Span(token.source, token.start, token.start)
    elif context.line and "true" in context.expected and context.is_on_a_new_line:
        what = "something" if context.last.kind == "," else "a value"
        return Diagnostic("error", f"{what} must follow `{context.last.text}`", context.last.span)
    if context.unclosed and (context.is_on_a_new_line or token.kind in ("_END", "{", "}")):
        opener = context.unclosed
        hint = f"add `{CLOSERS[opener.kind]}`"
        return Diagnostic("error", f"this `{opener.kind}` is never closed", opener.span, hint)
    if (
        token.kind in CLOSERS.values()
        and not context.is_in_brackets
        and not (token.kind == "}" and context.in_block)
    ):
        return Diagnostic("error", f"this {found} closes nothing", span)
    return Diagnostic("error", f"expected {wanted}, but found {found}", span, _usage(context))


def _wanted(context: ErrorContext) -> str:
    expected = context.expected
    if "BROKEN" in expected:
        return "a statement" if context.line or context.in_block else "a declaration"
    if "true" in expected:
        return "a value"
    if "NAME" in expected:
        return "a state or an action" if "STRING" in expected else "a name"
    operators = {"in"} if context.follows_value else set()
    signs = [f"`{sign}`" for sign in _SIGNS if sign in expected - operators]
    if "_END" in expected:
        signs = [sign for sign in signs if sign == "`,`"] + ["the end of the line"]
    pays = context.last.kind in ("final", "endless")
    signs = signs or ["`when`"] * (not pays) + ["`reward`", "`cost`"]
    return " or ".join(filter(None, (", ".join(signs[:-1]), signs[-1])))


def _usage(context: ErrorContext) -> str | None:
    kinds = [token.kind for token in context.line[:2]]
    if context.in_block and "->" in context.expected:
        return "an arm is `P -> STATEMENT`, and several statements in one arm need `{ }`"
    if not kinds:
        is_operator = context.token.kind in OPERATORS
        return "to go on from the line before, end that with the operator" if is_operator else None
    if context.last.kind in OPERATORS or (context.is_in_brackets and kinds[0] != "action"):
        return None
    form = _USAGE.get("," if kinds[1:] == [","] else kinds[0])
    return form and f"the form is `{form}`"


def other_format_error(source: Source) -> SpecError | None:
    """Recognises a file in another tool's format, which gets one message and not one a line."""
    for name, pattern in _OTHER_FORMATS.items():
        if match := re.search(pattern, source.text, re.MULTILINE):
            hint = f"convert it with `mdpc import {source.name} -o model.mdp`"
            message = f"this is a model in {name}, not in the .mdp language"
            return error(message, Span(source, *match.span()), hint)
    return None


def unclosed_block(brace: Tree, position: int) -> Diagnostic:
    source = brace.source
    place = "the end of the file"
    if position < len(source.text):
        place = f"line {source.position(position)[0]}"
    hint = f"a `}}` is missing before {place}, for this block or one inside it"
    return Diagnostic("error", "this `{` is never closed", brace.span, hint)


def too_deep(span: Span, limit: int = limits.NESTING) -> SpecError:
    message = f"this is nested more deeply than the limit of {limit} levels"
    return error(message, span, "give its parts names with `let` or `const`")


def too_many_tokens(span: Span) -> SpecError:
    message = f"the file has more words and signs than the limit of {limits.TOKENS:,}"
    hint = "plain table rows and arrays of numbers do not count; pass other data with --data"
    return error(message, span, hint)


def too_many_lines(span: Span) -> SpecError:
    message = f"the table has more lines than the limit of {limits.TABLE_LINES:,}"
    return error(message, span, "write the model as rules")


def too_many_errors() -> Diagnostic:
    return Diagnostic("error", f"stopped after {limits.ERRORS} errors")
