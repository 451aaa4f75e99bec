"""Translates the updates of a command into statements.

Generated models have thousands of commands that only assign numbers. As statements these would take
a minute to compile, so they become constant arrays and one draw.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from math import fsum, isclose
from typing import NamedTuple

from mdpc import limits
from mdpc.diagnostics import error
from mdpc.formats.prism import syntax
from mdpc.formats.prism.printing import OR, block, text
from mdpc.formats.prism.semantics import Scope
from mdpc.formats.prism.syntax import Assignment, Branch, Command, Expr, apply

_PRISM_TOLERANCE = 1e-5  # of the sum of a command's probabilities


def chance(arms: Sequence[tuple[Expr, list[str]]], scope: Scope, word: str = "chance") -> str:
    lines = []
    for probability, body in arms:
        head = f"{text(probability, scope, OR)} ->"
        is_plain = len(body) == 1 and "{" not in body[0]
        lines.append(f"{head} {body[0]}" if is_plain else block(head, body))
    return block(word, lines, spread=True)


def statements(command: Command, scope: Scope) -> list[str]:
    """The assignments that all branches share, and then the draw among the branches."""
    if command.body:
        return list(command.body)
    branches = rescaled(command, scope)
    written: list[str] = []
    if _constant_sum(branches, scope) is None:
        written, branches = _rescaled_in_each_state(branches, scope)
    changes = [[each for each in b.assignments if each.target != each.value] for b in branches]
    shared = [each for each in changes[0] if all(each in others for others in changes)]
    own = [[each for each in change if each not in shared] for change in changes]
    written += [_assignment(each, scope) for each in shared]
    if len(branches) == 1 and _is_literally(branches[0].probability, 1, scope):
        return written
    is_even = all(_is_literally(b.probability, 1 / len(branches), scope) for b in branches)
    if is_even and (draw := _uniform(own, scope)):
        return [*written, draw]
    bodies = ([_assignment(each, scope) for each in change] for change in own)
    arms = [(branch.probability, body) for branch, body in zip(branches, bodies, strict=True)]
    return [*written, chance(arms, scope)]


def rated_branches(commands: Sequence[Command], scope: Scope) -> list[tuple[Expr, list[str]]]:
    """Each branch of some commands of a `ctmc`: its rate, 0 unless it is enabled, and its body."""
    return [
        (
            branch.probability
            if command.guard == syntax.TRUE
            else apply("?", command.guard, branch.probability, syntax.integer(0)),
            [_assignment(each, scope) for each in branch.assignments if each.target != each.value],
        )
        for command in commands
        for branch in command.branches
    ]


def _assignment(assignment: Assignment, scope: Scope) -> str:
    return f"{text(assignment.target, scope)}' = {text(assignment.value, scope)}"


def _is_literally(probability: Expr, value: float, scope: Scope) -> bool:
    return not any(probability.names()) and isclose(scope.number(probability) or 0, value)


def _uniform(changes: list[list[Assignment]], scope: Scope) -> str | None:
    """The draw, if the branches only give one variable consecutive numbers."""
    if not changes[0] or changes[0][0].value.kind != "int":
        return None
    target, low = changes[0][0].target, int(changes[0][0].value.text)
    numbers = range(low, low + len(changes))
    if changes != [[Assignment(target, syntax.integer(number))] for number in numbers]:
        return None
    return f"{text(target, scope)}' ~ uniform({low}..{numbers[-1]})"


def _constant_sum(branches: Sequence[Branch], scope: Scope) -> float | None:
    """The sum of the probabilities, if all terms that read the state cancel, as in p + (1 - p)."""
    numbers, others = [], Counter[Expr]()
    terms = [(branch.probability, 1) for branch in branches]
    for term, sign in terms:
        if (number := scope.number(term)) is not None:
            numbers.append(sign * number)
        elif term.kind in ("+", "-"):
            terms += [(operand, sign if term.kind == "+" else -sign) for operand in term.operands]
        else:
            others[term] += sign
    return None if any(others.values()) else fsum(numbers)


def _rescaled_in_each_state(
    branches: Sequence[Branch], scope: Scope
) -> tuple[list[str], Sequence[Branch]]:
    """Statements that compute the sum, and the branches divided by it.

    A sum that is too far from 1 is replaced by 1, so that the draw reports it.
    """
    # One action may run a command of each module, and only one of them sets any given variable.
    targets = [each.target.text for branch in branches for each in branch.assignments]
    total = syntax.named(f"sum {targets[0] if targets else scope.fresh('idle')}")
    name, terms = text(total, scope), apply("+", *(branch.probability for branch in branches))
    lines = [
        f"let {name} = {text(terms, scope)}",
        f"if abs({name} - 1) > {_PRISM_TOLERANCE} {{ {name} = 1 }}",
    ]
    return lines, [Branch(apply("/", b.probability, total), b.assignments) for b in branches]


def rescaled(command: Command, scope: Scope) -> Sequence[Branch]:
    """The branches, divided by a constant sum that is near 1, such as that of 3 times 0.333333."""
    probabilities = [branch.probability for branch in command.branches]
    total = _constant_sum(command.branches, scope)
    if total is None or abs(total - 1) <= limits.SUM_TOLERANCE:
        return command.branches
    if abs(total - 1) > _PRISM_TOLERANCE:
        if any(name for probability in probabilities for name in probability.names()):
            return command.branches  # these constants may never enable the command
        raise error(f"these probabilities sum to {total:.10g}, not 1", probabilities[0].span)
    divisor = apply("+", *probabilities)
    return [Branch(apply("/", b.probability, divisor), b.assignments) for b in command.branches]


_TABLE_THRESHOLD = 1_000  # assignments, from which similar commands become constant arrays

Key = tuple[str, ...]


class Shape(NamedTuple):
    """What commands must have in common to be merged into arrays."""

    keys: tuple[Expr, ...]  # the variables that a guard compares with numbers
    tests: tuple[Expr, ...]  # the rest of the guard
    targets: tuple[Expr, ...]  # the variables that every branch sets to numbers


class Tables:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.declarations: list[str] = []

    def merged(self, commands: list[Command], name: str) -> list[Command]:
        """A module's commands of one label, with each large set of similar ones merged into one."""
        alike: dict[Shape, dict[Key, Command]] = defaultdict(dict)
        for command in commands:
            if found := self._shape(command):
                alike[found[0]].setdefault(found[1], command)  # a repeated key stays a command
        tables = {
            shape: rows
            for shape, rows in alike.items()
            if len(shape.targets) * sum(len(c.branches) for c in rows.values()) >= _TABLE_THRESHOLD
        }
        gone = {id(command) for rows in tables.values() for command in rows.values()}
        kept = [command for command in commands if id(command) not in gone]
        return kept + [self._command(shape, rows, name) for shape, rows in tables.items()]

    def _shape(self, command: Command) -> tuple[Shape, Key] | None:
        targets = tuple(each.target for each in command.branches[0].assignments)
        for branch in command.branches:
            is_listed = all(each.value.kind == "int" for each in branch.assignments)
            is_alike = tuple(each.target for each in branch.assignments) == targets
            if not (is_listed and is_alike and self.scope.is_constant(branch.probability)):
                return None
        equalities = list(filter(self._is_equality, command.guard.parts("&")))
        tests = tuple(test for test in command.guard.parts("&") if test not in equalities)
        shape = Shape(tuple(test.operands[0] for test in equalities), tests, targets)
        return shape, tuple(test.operands[1].text for test in equalities)

    def _is_equality(self, test: Expr) -> bool:
        kinds = [test.kind, *(operand.kind for operand in test.operands)]
        return kinds == ["=", "name", "int"] and self.scope.type(test.operands[0]) == "int"

    def _command(self, shape: Shape, rows: dict[Key, Command], name: str) -> Command:
        """One command for all rows. A key maps to the indices of its outcomes and probabilities."""
        places, outcomes = [], list[str]()
        chances: dict[tuple[str, ...], int] = {}
        for key, command in rows.items():
            branches = rescaled(command, self.scope)
            weights = tuple(text(branch.probability, self.scope) for branch in branches)
            place = len(outcomes), chances.setdefault(weights, len(chances))
            places.append(f"[{', '.join(key)}]: {list(place)}")
            outcomes += [f"[{', '.join(a.value.text for a in b.assignments)}]" for b in branches]
        width = max(map(len, chances))
        padded = [f"[{', '.join(row + ('0',) * (width - len(row)))}]" for row in chances]
        first = next(iter(rows.values()))
        guard, place_text = first.guard, "[0, 0]"
        if len(rows) > 1:
            lookup = Expr("in", shape.keys, self._declare(f"{name} rows", places, "{}"))
            guard = syntax.joined("&", [*shape.tests, lookup])
            place_text = f"{lookup.text}[[{', '.join(text(k, self.scope) for k in shape.keys)}]]"
        body = self._body(shape, place_text, padded, outcomes, name)
        return Command(first.action, guard, first.branches[:1], tuple(body))

    def _body(
        self, shape: Shape, place: str, chances: list[str], outcomes: list[str], name: str
    ) -> list[str]:
        row, branch = self.scope.fresh("row"), self.scope.fresh("branch")
        weights = self._declare(f"{name} chances", chances)
        outcome = f"{self._declare(f'{name} outcomes', outcomes)}[{row}[0] + {branch}]"
        settings = (
            f"{text(target, self.scope)}' = {outcome}[{column}]"
            for column, target in enumerate(shape.targets)
        )
        return [f"let {row} = {place}", f"{branch} ~ categorical({weights}[{row}[1]])", *settings]

    def _declare(self, preferred: str, lines: list[str], brackets: str = "[]") -> str:
        name, items = self.scope.fresh(preferred), ",\n    ".join(lines)
        self.declarations.append(f"const {name} = {brackets[0]}\n    {items}\n{brackets[1]}")
        return name
