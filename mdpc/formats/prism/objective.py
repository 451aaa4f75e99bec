"""Translates a property into the criterion, terminal states and rewards of a spec."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from mdpc.diagnostics import error
from mdpc.formats.prism.printing import OR, SUM, block, text, wrapped
from mdpc.formats.prism.semantics import System
from mdpc.formats.prism.start import Start
from mdpc.formats.prism.syntax import (
    FALSE,
    TRUE,
    Bound,
    Expr,
    Path,
    Property,
    Reward,
    apply,
    integer,
    joined,
    named,
    negated,
    plus,
)

_PATHS = {
    "P": (("until", "always", "next"), "F, U, G or X"),
    "R": (("until", "cumulative", "instant", "long_run"), "F, C, C<=k, Cdiscount=g, I=k or LRA"),
    "T": (("until",), "F"),
    "S": (("steady_state",), "a condition"),
}
_ONE_PER_STEP = Reward(None, TRUE, integer(1))


class PropertyTranslation:
    def __init__(self, query: Property, system: System, start: Start) -> None:
        _check(query, system, start)
        self.system, self.scope, self.query, self.begun = system, system.scope, query, start.begun
        self.word = "cost" if (query.optimum or start.optimum) == "min" else "reward"
        self.counters: list[str] = []  # the declarations of the variables that reward bounds need
        self.endings: list[str] = []
        self.payments: dict[str, list[str]] = defaultdict(list)  # statements, by label
        self.stops_at_deadlock = False
        self._per_time = " per time" * system.has_rates  # in a ctmc, a state's reward is a rate
        self._each_step: list[str] = []
        path = query.path
        # A spec has no horizon of 0, so where the bound is 0 every state is terminal.
        self._is_bound_zero = FALSE
        if path.steps and self.begun == TRUE and self.scope.number(path.steps) == 0:
            is_named = any(path.steps.names())  # then --set may change it
            self._is_bound_zero = apply("=", path.steps, integer(0)) if is_named else TRUE
            steps = apply("?", self._is_bound_zero, integer(1), path.steps)
            path = replace(path, steps=steps if is_named else integer(1))
        self._final = ""
        self.criterion = self._criterion(path)
        if query.operator == "P":
            self._probability(path)
        else:
            self._expectation(path)
        if self._is_bound_zero != FALSE:
            self._end(self._is_bound_zero, self._final)
        if self._final:
            self.endings.append(f"final{self._final}")

    def after(self) -> str:
        body = self._each_step
        if body and self.begun != TRUE:
            body = [block(f"if {text(self.begun, self.scope)}", body)]
        return block("after", body, spread=True) if body else ""

    def _criterion(self, path: Path) -> list[str]:
        steps = integer(1) if path.kind == "next" else path.steps
        if steps and self.begun != TRUE:
            steps = plus(steps, 1)
        numbers = {"horizon": steps, "discount": path.discount}
        lines = [f"{word} {text(value, self.scope)}" for word, value in numbers.items() if value]
        is_average = path.kind in ("always", "long_run", "steady_state")
        return lines or ["average" if is_average else "discount 1"]

    def _end(self, condition: Expr, worth: str = "") -> None:
        condition = joined("&", [self.begun, condition])
        self.endings.append(f"terminal when {wrapped(condition, self.scope)}{worth}")

    def _set_final(self, amount: Expr) -> None:
        self._final = f" {self.word} {text(amount, self.scope)}"

    def _probability(self, path: Path) -> None:
        if path.kind == "until":
            self._until(path)
        elif path.kind == "next":
            self._set_final(_amount(Reward(None, path.target, integer(1))))
        else:
            self._end(negated(path.holds))
            if path.steps:
                self._set_final(integer(1))
            else:
                remark = "its long-run average is the chance of never ending"
                self._each_step.append(f"{self.word} 1{self._per_time}  # {remark}")

    def _until(self, path: Path) -> None:
        lows, highs = [], []
        for bound in path.bounds:
            count = self._counter(bound)
            lows += [apply(">=", count, bound.low)] if bound.low else []
            highs += [apply("<=", count, bound.high)] if bound.high else []
        self._end(joined("&", [path.target, *lows, *highs]), f" {self.word} 1")
        if (holds := joined("&", [path.holds, *highs])) != TRUE:
            self._end(negated(holds))
        self.stops_at_deadlock = not lows  # a lower bound can still be met by waiting in a deadlock

    def _counter(self, bound: Bound) -> Expr:
        """A variable that adds up the bounded steps or rewards, and saturates past the bound."""
        items = self._rewards(bound.rewards) if bound.rewards else [_ONE_PER_STEP]
        self._refuse_negatives(items)
        for item in items:
            if self.scope.type(item.amount) != "int":
                raise error("under a reward bound, rewards must be integers", item.amount.span)
        what = (bound.rewards or "steps").strip('"')
        count = named(f"{what} so far" + " " * len(self.counters))  # unique for each bound
        name = text(count, self.scope)
        top = text(plus(bound.high, 1) if bound.high else bound.low or integer(0), self.scope, SUM)
        self.counters.append(f"var {name}: 0..{top} = 0")
        self._pay(items, lambda amount: f"{name}' = min({name}' + {amount}, {top})", SUM)
        return count

    def _expectation(self, path: Path) -> None:
        is_named = self.query.operator == "R"
        items = (
            self._rewards(self.query.rewards)
            if is_named
            else [replace(_ONE_PER_STEP, guard=path.holds)]
        )
        if path.kind == "instant":
            amounts = [_amount(item) for item in items if not item.action]
            self._set_final(apply("+", *amounts) if amounts else integer(0))
            return
        self._pay(items, lambda amount: f"{self.word} {amount}")
        if path.kind == "until":
            self._end(path.target)
            self._refuse_negatives(items)
            if not any(map(_pays_every_step, items)):  # otherwise the total is inf anyway
                remark = "as in PRISM, missing the target is worth inf"
                self.criterion.append(f"endless {self.word} inf  # {remark}")

    def _pay(
        self, items: Sequence[Reward], statement: Callable[[str], str], needed: int = 0
    ) -> None:
        for item in items:
            payment = statement(text(item.amount, self.scope, needed))
            payment += "" if item.action else self._per_time
            if item.guard != TRUE:
                payment = block(f"if {text(item.guard, self.scope, OR)}", [payment])
            (self.payments[item.action.text] if item.action else self._each_step).append(payment)

    def _rewards(self, wanted: str | None) -> Sequence[Reward]:
        for position, rewards in enumerate(self.system.rewards, 1):
            if wanted in (None, rewards.name, str(position)):
                for item in rewards.items:
                    self.scope.expect(item.guard, "bool")
                    self.scope.expect(item.amount, "double")
                return rewards.items
        names = ", ".join(rewards.name for rewards in self.system.rewards if rewards.name)
        message = f"the model has no reward structure {wanted or ''}".rstrip()
        raise error(message, self.query.span, names and f"it has {names}")

    def _refuse_negatives(self, items: Sequence[Reward]) -> None:
        for item in items:
            if (self.scope.number(item.amount) or 0) < 0:
                raise error("PRISM gives no meaning to a negative reward under F", item.amount.span)


def _check(query: Property, system: System, start: Start) -> None:
    scope, path, operator = system.scope, query.path, query.operator
    kinds, wanted = _PATHS[operator]
    is_plain_f = path.holds == TRUE and not path.steps
    if path.kind not in kinds or (operator != "P" and path.kind == "until" and not is_plain_f):
        raise error(f"the operator {operator} is supported only with {wanted}", query.span)
    if system.has_rates and (path.limits() or path.discount or path.kind == "next"):
        hint = "P with F, U or G; R with F, C or S; S; and T are supported, without bounds"
        raise error("in a ctmc, a property cannot have a bound, a discount or X", query.span, hint)
    if system.has_rates and start.optimum:
        hint = "import the property without it; `mdpc solve` then gives each state's value"
        raise error(f"the filter {start.optimum} is not supported in a ctmc", query.span, hint)
    if path.bounds and (operator, path.kind) != ("P", "until"):
        message = "a lower bound or a reward bound is supported only in P with F or U"
        raise error(message, query.span)
    if query.rewards and operator != "R":
        raise error("only the operator R names a reward structure", query.span)
    if not query.optimum and not system.is_chain:
        hint = f"write {operator}min=? or {operator}max=?"
        raise error("the value in an mdp depends on the policy", query.span, hint)
    if start.optimum and (path.discount or query.optimum not in ("", start.optimum)):
        beside = "a discount" if path.discount else f"{operator}{query.optimum}"
        hint = "import the property without it; `mdpc solve` then gives each state's value"
        raise error(f"the filter {start.optimum} is not supported with {beside}", query.span, hint)
    scope.expect(path.holds, "bool")
    scope.expect(path.target, "bool")
    for limit in path.limits():
        scope.expect(limit, "int", constant=True)
    if path.steps and (scope.number(path.steps) or 0) < 0:
        raise error("no number of steps meets this bound", query.span)
    if path.discount:
        scope.expect(path.discount, "double", constant=True)


def _amount(item: Reward) -> Expr:
    return item.amount if item.guard == TRUE else apply("?", item.guard, item.amount, integer(0))


def _pays_every_step(item: Reward) -> bool:
    is_positive = item.amount.kind in ("int", "double") and float(item.amount.text) > 0
    return item.action is None and item.guard == TRUE and is_positive
