"""Declares the variables, and starts them in the initial states or in those of a filter.

The start value is the mean over those states. For their greatest or least value, the spec begins
one step earlier, with an action that picks the state.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from textwrap import TextWrapper

from mdpc.formats.prism.printing import SUM, block, remark, text, wrapped
from mdpc.formats.prism.semantics import Scope, System
from mdpc.formats.prism.syntax import FALSE, INIT, TRUE, Expr, Property, Variable, joined, named

_BEGUN = named("has begun")  # no PRISM name has a space, so this cannot clash
_WRAPPER = TextWrapper(100, "", "    ", break_on_hyphens=False, break_long_words=False)

# For a condition, each variable's values in the reachable states that satisfy it.
Search = Callable[[Expr], Mapping[Expr, list[str]]]


class Start:
    def __init__(self, system: System, query: Property, search: Search) -> None:
        self.scope, self.variables = system.scope, system.variables
        states = query.filter.states if query.filter else INIT
        if query.filter:
            self.scope.expect(states, "bool")
        parts = states.parts("&")
        self._split(joined("&", (system.init if part == INIT else part for part in parts)))
        self.listed: dict[Expr, list[str]] = {}  # each free variable's value in each start state
        if self.free and INIT not in parts and system.init != TRUE:
            found = search(states)
            self.listed = {variable.name: found[variable.name] for variable in self.free}
        aim = query.filter.operator if query.filter else ""
        self.optimum = aim if self.free and aim in ("min", "max") else ""
        self.begun = _BEGUN if self.optimum else TRUE  # holds once the model itself runs

    def _split(self, condition: Expr) -> None:
        """Splits the condition into the variables' values that it fixes, and its other tests."""
        self.values: dict[Expr, Expr] = {}
        self.tests: list[Expr] = []
        scope, names = self.scope, {variable.name for variable in self.variables}
        for test in condition.parts("&"):
            name, value = test.operands if test.kind == "=" else (test, TRUE)
            if test.kind == "!":
                name, value = test.operands[0], FALSE
            is_new = name in names and name not in self.values
            if is_new and scope.is_constant(value) and scope.type(value) != "double":
                self.values[name] = value
            elif test != TRUE:
                self.tests.append(test)
        self.free = [variable for variable in self.variables if variable.name not in self.values]

    def declarations(self) -> list[str]:
        lines = []
        for variable in self.variables:
            value = self.values.get(variable.name, variable.least if self.optimum else None)
            setting = f" = {text(value, self.scope)}" if value else ""
            lines.append(f"var {self._declared(variable)}{setting}{remark(variable.name)}")
        return [*lines, f"var {text(_BEGUN, self.scope)}: bool = false"] if self.optimum else lines

    def paragraph(self) -> str:
        """The start is written as a block, since `start when` alone leaves out terminal states."""
        if self.listed:
            return self._from_list()
        if self.optimum:
            return self._choice_of_start()
        draws = [f"{text(v.name, self.scope)}' ~ {self._uniform_draw(v)}" for v in self.free]
        start = block("start", draws) + ("" if draws else "  # even if that state is terminal")
        narrowing = wrapped(joined("&", self.tests), self.scope)
        return f"{start}\nstart when {narrowing}" if self.tests else start

    def _from_list(self) -> str:
        scope, index, arrays, body = self.scope, self.scope.fresh("which"), [], []
        for name, values in self.listed.items():
            array = scope.fresh(f"first {name.text}")
            arrays.append(_WRAPPER.fill(f"const {array} = [{', '.join(values)}]"))
            body.append(f"{text(name, scope)}' = {array}[{index}]")
        domain, begun = f"0..{len(values) - 1}", text(_BEGUN, scope)
        if self.optimum:
            head = f"action {scope.fresh('begin')}({index}: {domain}) when not {begun}"
            start = block(head, [*body, f"{begun}' = true"])
        else:
            start = block("start", [f"{index} ~ uniform({domain})", *body])
        return "\n".join(["# The reachable states that pass the filter.", *arrays, start])

    def _choice_of_start(self) -> str:
        scope = self.scope
        picks = {variable.name: named(f"first {variable.name.text}") for variable in self.free}
        parameters = ", ".join(self._declared(replace(v, name=picks[v.name])) for v in self.free)
        tests = [Expr("!", (_BEGUN,)), *(_substituted(test, picks, scope) for test in self.tests)]
        head = f"action {scope.fresh('begin')}({parameters})"
        settings = (picks | {_BEGUN: TRUE}).items()
        body = [f"{text(name, scope)}' = {text(value, scope)}" for name, value in settings]
        action = block(f"{head} when {wrapped(joined('&', tests), scope)}", body)
        return f"# The filter: the first step picks the state to start in.\n{action}"

    def _declared(self, variable: Variable) -> str:
        return f"{text(variable.name, self.scope)}: {self._domain(variable)}"

    def _domain(self, variable: Variable) -> str:
        return "..".join(text(bound, self.scope, SUM) for bound in variable.bounds) or "bool"

    def _uniform_draw(self, variable: Variable) -> str:
        return f"uniform({self._domain(variable)})" if variable.bounds else "bernoulli(0.5)"


def _substituted(expr: Expr, names: dict[Expr, Expr], scope: Scope) -> Expr:
    """Formulas are written out, since a `def` cannot read an action's parameters."""
    if formula := scope.formula(expr):
        return _substituted(formula, names, scope)
    operands = tuple(_substituted(operand, names, scope) for operand in expr.operands)
    return names.get(expr) or replace(expr, operands=operands)
