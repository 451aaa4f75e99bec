"""Lark's LALR(1) parser, driven one token at a time, with panic-mode error recovery.

After an error the rest of the declaration or statement is skipped, so one run reports every error.
"""

from collections.abc import Callable
from copy import copy
from functools import cache, partial
from itertools import islice
from operator import itemgetter
from typing import Any

import lark

from mdpc import limits
from mdpc.diagnostics import Diagnostic, Source, Span, SpecError
from mdpc.files import text_source
from mdpc.language.spelling import DECLARATIONS, STATEMENTS
from mdpc.language.syntax import bulk, errors
from mdpc.language.syntax.errors import ErrorContext
from mdpc.language.syntax.grammar import lark_parser, spellings
from mdpc.language.syntax.lexer import (
    CLOSERS,
    begins_declaration,
    goes_on,
    is_line_end,
    token_at,
    tokens,
)
from mdpc.language.syntax.tree import Tree

_REMEMBERED = 200  # the latest tokens, from which an error is explained
_MAX_LOOKAHEAD = 20_000  # tokens; a bracket that is still open then is taken to be closed later


def parse_file(source: Source) -> tuple[Tree, list[Diagnostic]]:
    """The tree, with a BROKEN token for each line that has a syntax error, and those errors."""
    parser = Parser(Span(source, 0, len(source.text)), "file")
    return parser.parse(), parser.errors


def parse_part(span: Span, start: str = "formula") -> Tree:
    """One expression, or with `file` one declaration. Raises its syntax errors."""
    return Parser(span, start, in_bulk=False).parse_strictly().children[0]


def parse_option(text: str, origin: str) -> Tree:
    source = text_source(origin, text)
    return parse_part(Span(source, 0, len(source.text)))


class Parser:
    """Joins continued lines and recovers from errors. `taken` has the tokens that were parsed."""

    def __init__(self, span: Span, start: str, in_bulk: bool = True) -> None:
        self.errors: list[Diagnostic] = []
        self.taken: list[Tree] = []
        self._source, self._position, self._end = span.source, span.start, span.end
        self._is_file = start == "file"
        self._lalr = _LalrParser(start)
        self._previous = Tree("_END", span.source, span.start, span.start)
        self._blocks: list[Tree] = []  # the open braces of blocks
        self._brackets: list[Tree] = []  # the open brackets of expressions, inside those
        self._table_lines = 0
        self._in_bulk = in_bulk and span.end - span.start >= bulk.MIN_FILE_LENGTH

    def parse_strictly(self) -> Tree:
        tree = self.parse()
        if self.errors:
            raise SpecError(*self.errors)
        return tree

    def parse(self) -> Tree:
        while True:
            token = token_at(self._source, self._position, self._end)
            if self._in_bulk and token.kind != "_END":
                token = self._run(token) or token
            self._position = token.end
            if token.kind == "_END" and self._is_skipped(token):
                continue
            last = token.start == self._end
            if (last and self._blocks) or not self._take(token):
                self._recover(token)
            elif last:
                return self._lalr.finish()

    def _run(self, token: Tree) -> Tree | None:
        if token.kind == "[":
            kind = "NUMBERS" if self._previous.kind in ("=", ",", "[", "(", ":", "in") else None
        elif self._blocks or self._brackets:
            kind = None
        else:
            kind = "LINES" if self._previous.kind == "_END" else "LABELS"
        if kind is None or not self._lalr.expects(kind):
            return None
        if kind != "LINES":
            return bulk.data_at(kind, self._source, token.start, self._end)
        if run := bulk.lines_at(self._source, token.start, self._end):
            self._table_lines += run.count
            if self._table_lines > limits.TABLE_LINES:
                raise errors.too_many_lines(token.span)
        return run

    def _is_skipped(self, end: Tree) -> bool:
        if not is_line_end(end):
            return False
        if self._brackets or not self._is_file:
            return True
        if end.end == self._end or self._previous.kind == "BROKEN":
            return False
        opens_block = self._source.text[end.end] == "{" and self._lalr.accepts("{")
        return (opens_block and self._previous.kind != "_END") or goes_on(self._previous, end)

    def _take(self, token: Tree) -> bool:
        if not self._lalr.feed(token):
            return False
        self._previous = token
        self.taken.append(token)
        if len(self.taken) > limits.TOKENS:
            raise errors.too_many_tokens(token.span)
        if token.kind in CLOSERS:
            is_block = token.kind == "{" and self._lalr.expects("_END")
            (self._blocks if is_block else self._brackets).append(token)
            if len(self._blocks) + len(self._brackets) > limits.NESTING:
                raise errors.too_deep(token.span)
        elif token.kind in (")", "]", "}"):
            (self._brackets or self._blocks).pop()
        return True

    def _supply(self, kind: str, position: int) -> None:
        self._take(Tree(kind, self._source, position, position))

    def _recover(self, token: Tree) -> None:
        """Reports the token, and replaces its declaration or statement by a BROKEN token."""
        expected = {kind for kind in errors.EXPECTABLE if self._lalr.accepts(kind)}
        follows_value = self._lalr.follows_value()
        brackets, self._brackets = self._brackets, []
        unclosed = brackets[-1] if brackets and not _is_closed(brackets[-1]) else None
        dropped = self._lalr.back_to("BROKEN") if self._is_file else self._lalr.trees
        start = dropped[0].start if dropped else token.start
        self._blocks = [brace for brace in self._blocks if brace.start < start]
        if self._blocks and self._lacks_braces(start):
            self._close_blocks(start)
            return
        line = [taken for taken in self.taken[-_REMEMBERED:] if taken.start >= start]
        inside = bool(brackets), bool(self._blocks)
        context = ErrorContext(line, token, expected, follows_value, unclosed, *inside)
        context, end = _locate_error(start, context)
        self._report(errors.explain(context))
        self._position = min(self._end, end)
        self._take(Tree("BROKEN", self._source, start, self._position))

    def _report(self, diagnostic: Diagnostic) -> None:
        if not self._is_file:
            raise SpecError(diagnostic)
        if not self.errors and (other_format := errors.other_format_error(self._source)):
            raise other_format
        self.errors.append(diagnostic)
        if len(self.errors) >= limits.ERRORS:
            raise SpecError(*self.errors, errors.too_many_errors())

    def _lacks_braces(self, position: int) -> bool:
        return position == self._end or (
            begins_declaration(self._source.text, position) and not _is_closed(self._blocks[0])
        )

    def _close_blocks(self, position: int) -> None:
        self._report(errors.unclosed_block(self._blocks[-1], position))
        self._supply("BROKEN", position)
        for _ in list(self._blocks):
            self._supply("}", position)
        self._supply("_END", position)
        self._position = position


class _LalrParser:
    def __init__(self, start: str) -> None:
        self._parser = lark_parser("mdp").parse_interactive(start=start)
        self._state = self._parser.parser_state
        self._state.parse_conf.callbacks = _builders()
        self.trees: list[Tree] = self._state.value_stack

    def feed(self, token: Tree) -> bool:
        """Takes the token, if it may come next."""
        try:
            self._state.feed_token(_terminal(token.kind))
        except lark.UnexpectedToken:
            return False
        self.trees[-1] = token
        return True

    def finish(self) -> Tree:
        return self._parser.feed_eof()

    def accepts(self, kind: str) -> bool:
        """Tries one kind as Lark's `accepts` tries them all: on a copy that builds no trees."""
        if not self.expects(kind):
            return False
        trial = self._state.copy(deepcopy_values=False)
        trial.parse_conf = copy(trial.parse_conf)
        trial.parse_conf.callbacks = {}
        try:
            trial.feed_token(_terminal(kind))
        except lark.UnexpectedToken:
            return False
        return True

    def expects(self, kind: str) -> bool:
        """Like `accepts`, but quick, and right only for a token that begins a phrase."""
        return _terminal(kind).type in self._parser.choices()

    def follows_value(self) -> bool:
        """Whether an expression has just ended."""
        choices, stack = self._state.parse_conf.states, self._state.state_stack
        was_expected = len(stack) > 1 and _terminal("true").type in choices[stack[-2]]
        return self.accepts("*") or (was_expected and not self.expects("true"))

    def back_to(self, kind: str) -> list[Tree]:
        """Pops the parser's stack until a token of this kind may come next. Gives the trees."""
        dropped: list[Tree] = []
        closed = 0  # a block that has ended is not entered again
        while closed > 0 or not self.accepts(kind):
            self._state.state_stack.pop()
            dropped.append(tree := self.trees.pop())
            closed += (tree.kind == "}") - (tree.kind == "{" and closed > 0)
        return dropped[::-1]


@cache
def _terminal(kind: str) -> lark.Token:
    """Stands for every token of its kind, since Lark reads only the type."""
    return lark.Token(spellings("mdp").get(kind, kind), "")


@cache
def _builders() -> dict[Any, Callable[..., Any]]:
    """Lark's builder for each rule, made to give a `Tree`."""
    shapers = lark_parser("mdp").parse_interactive(start="file").parser_state.parse_conf.callbacks
    return {
        rule: itemgetter(0) if _is_inlined(rule) else partial(_tree, shape)
        for rule, shape in shapers.items()
    }


def _is_inlined(rule: Any) -> bool:
    return rule.options.expand1 and not rule.alias and len(rule.expansion) == 1


def _tree(shape: Callable[[list[Tree]], lark.Tree], parts: list[Tree]) -> Tree:
    """Builds a tree whose span covers the keywords and signs that Lark leaves out."""
    first, node = parts[0], shape(parts)
    return Tree(str(node.data), first.source, first.start, parts[-1].end, node.children)


def _is_closed(opener: Tree) -> bool:
    depth = seen = 0
    for token in islice(
        tokens(opener.source, opener.start, len(opener.source.text)), _MAX_LOOKAHEAD
    ):
        depth += (token.kind == opener.kind) - (token.kind == CLOSERS[opener.kind])
        seen += 1
        if depth == 0:
            return True
    return seen == _MAX_LOOKAHEAD


def _locate_error(start: int, context: ErrorContext) -> tuple[ErrorContext, int]:
    """What to report, and where the broken declaration or statement ends."""
    if len(context.line) > 1 and context.last.kind in DECLARATIONS | STATEMENTS:
        # A line that was left unfinished takes the next one's keyword for a name.
        earlier = context._replace(line=context.line[:-1], token=context.last, expected={"true"})
        if earlier.is_on_a_new_line and (context.unclosed or not context.is_in_brackets):
            return earlier, earlier.last.end
    return context, _end_of_statement(start, context)


def _end_of_statement(start: int, context: ErrorContext) -> int:
    offending, source = context.token, context.token.source
    opened: list[str] = []
    before = offending
    for token in tokens(source, start, len(source.text)):
        if token.kind in CLOSERS and not (
            context.unclosed and token.start == context.unclosed.start
        ):
            opened.append(token.kind)
        elif token.kind in CLOSERS.values():
            closed = _close(opened, token.kind)
            if (
                token.kind == "}"
                and not closed
                and context.in_block
                and token.start >= offending.start
            ):
                return token.start
        elif token.kind == "_END" and token.end >= offending.start:
            at_margin = source.text[token.end - 1] == "\n"
            if at_margin and begins_declaration(source.text, token.end):
                return token.start
            if not opened and not (is_line_end(token) and goes_on(before, token)):
                return token.start
        before = token
    return len(source.text)


def _close(opened: list[str], closer: str) -> bool:
    """A closer also ends the round and square brackets that were left open inside it."""
    while opened and CLOSERS[opened[-1]] != closer and opened[-1] != "{":
        opened.pop()
    return bool(opened and CLOSERS[opened[-1]] == closer and opened.pop())
