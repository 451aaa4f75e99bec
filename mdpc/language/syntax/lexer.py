"""Tokens, by the grammar's terminals, and the rule for when a line goes on."""

import re
from collections.abc import Iterator
from functools import cache

from mdpc.diagnostics import Source
from mdpc.language.spelling import DECLARATIONS, KEYWORDS
from mdpc.language.syntax.grammar import lark_parser, spellings
from mdpc.language.syntax.tree import Tree

CLOSERS = {"(": ")", "[": "]", "{": "}"}
OPERATORS = frozenset(
    {"+", "-", "*", "/", "//", "%", "**", "..", "==", "!=", "<", "<=", ">", ">=", "in", "and", "or"}
)
# A line goes on after one of these, and before a line that begins with a `_CONTINUATION`.
_UNFINISHED = OPERATORS | {",", "=", "~", "->", ":", "not", "then", "else", "when"}
_CONTINUATION = re.compile(r"(?:and|or|then|when|else(?![ \t]*->))\b")
_ELEMENT_IS_SET = re.compile(r"\[[^\n;#{}]{0,200}\][ \t]*(?:=(?!=)|~)")
_DECLARATION = re.compile(rf"(?:{'|'.join(sorted(DECLARATIONS))})[ \t]+[\w{{\"]")


@cache
def pattern(terminal: str) -> str:
    """A terminal's regular expression, with non-capturing groups and possessive repeats."""
    plain = re.sub(r"\((?!\?)", "(?:", lark_parser("mdp").get_terminal(terminal).pattern.value)
    return "(?:" + plain.replace(")*", ")*+") + ")"


@cache
def _token() -> re.Pattern[str]:
    signs = sorted(set(spellings("mdp")) - KEYWORDS, key=len, reverse=True)
    comment = pattern("COMMENT")
    return re.compile(
        rf"[ \t\f]*+{comment}?+(?:(?P<NAME>{pattern('NAME')})|(?P<NUMBER>{pattern('NUMBER')})"
        rf"|(?P<sign>{'|'.join(map(re.escape, signs))})|(?P<STRING>{pattern('STRING')})"
        rf"|(?P<_END>;|\n(?:[ \t\f\n]++|{comment})*+|\Z)|(?P<STRAY>.))"
    )


def token_at(source: Source, position: int, end: int) -> Tree:
    """The next token. A line end takes in the blank lines after it; the last one is empty."""
    match = _token().match(source.text, position, end)
    assert match and match.lastgroup
    kind = match.lastgroup
    start, stop = match.span(kind)
    if kind == "sign":
        kind = match[kind]
    elif kind == "NAME":
        word = match[kind]
        # A keyword is a name in `cost[i] = 2`, but not after a domain: `real grid[0, 1] = 0`.
        is_grid = word == "grid" and source.text.endswith((")", "real"), 0, position)
        if word in KEYWORDS and (is_grid or not _ELEMENT_IS_SET.match(source.text, stop)):
            kind = word
        elif not word.isidentifier():
            length = next(i for i, c in enumerate(word) if not ("_" * (i > 0) + c).isidentifier())
            kind, stop = (kind, start + length) if length else ("STRAY", start + 1)
    return Tree(kind, source, start, stop)


def tokens(source: Source, position: int, end: int) -> Iterator[Tree]:
    while (token := token_at(source, position, end)).start < end:
        yield token
        position = token.end


def is_line_end(token: Tree) -> bool:
    return token.kind == "_END" and token.source.text.startswith("\n", token.start, token.end)


def goes_on(before: Tree, line_end: Tree) -> bool:
    return before.kind in _UNFINISHED or continues(line_end.source.text, line_end.end)


def continues(text: str, position: int) -> bool:
    """Whether the line that begins here belongs to the one before."""
    return bool(_CONTINUATION.match(text, position))


def begins_declaration(text: str, position: int) -> bool:
    return bool(_DECLARATION.match(text, position))
