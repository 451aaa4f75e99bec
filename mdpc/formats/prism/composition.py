"""The parallel composition of modules, as the actions of a spec.

The modules that share a label synchronise on it: each of them runs one of its enabled commands. The
unlabelled commands of a module count as a label of their own. Where several commands are enabled, a
policy chooses in an `mdp`, and in a `dtmc` every enabled combination is equally likely. In a `ctmc`
all combinations race, each at the product of its rates.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from math import prod

from mdpc.diagnostics import error
from mdpc.formats.prism.commands import Tables, chance, rated_branches, statements
from mdpc.formats.prism.guards import Guards
from mdpc.formats.prism.printing import OR, block, text, wrapped
from mdpc.formats.prism.semantics import System
from mdpc.formats.prism.syntax import TRUE, Command, Expr, apply, integer, joined, named, negated

_SHORT = 40  # a longer condition, in characters, becomes a `def`
_MOST_ACTIONS = 64  # if one label needs more, guards are compared with the constants' values


@dataclass(frozen=True)
class Participant:
    """The commands with which one module takes part in a synchronisation."""

    module: str
    commands: list[Command]
    groups: list[list[Command]]  # in each, at most one command is enabled


@dataclass(frozen=True)
class Synchronisation:
    label: str
    name: str
    participants: list[Participant]
    enabled: Expr


@dataclass(frozen=True)
class Action:
    name: str
    guard: Expr
    body: list[str]
    parameters: str = ""  # in brackets


class Composition:
    def __init__(self, system: System) -> None:
        self.scope, self.guards, self.is_chain = system.scope, Guards(system), system.is_chain
        self.has_rates = system.has_rates
        self.pinned: dict[str, int] = {}  # the constants on whose values the actions depend
        self._pinned_guards, self.tables = Guards(system, self.pinned), Tables(self.scope)
        # For each label and the name of its action, the commands of each module.
        by_label: dict[tuple[str, str], dict[str, list[Command]]] = defaultdict(dict)
        for module in system.modules:
            for command in module.commands:
                label = command.action.text
                by_module = by_label[label, label or module.name.text]
                by_module.setdefault(module.name.text, []).append(command)
        self.synchronisations = [
            self._synchronisation(label, name, by_module)
            for (label, name), by_module in by_label.items()
        ]

    def _synchronisation(
        self, label: str, name: str, by_module: dict[str, list[Command]]
    ) -> Synchronisation:
        by_module = {
            module: self._prepared(commands, module) for module, commands in by_module.items()
        }
        if len(by_module) == 1 and not self.is_chain:
            participants = [
                Participant(module, commands, []) for module, commands in by_module.items()
            ]
        else:
            participants = _participants(by_module, self.guards)
        if not self.is_chain and prod(len(p.groups) for p in participants) > _MOST_ACTIONS:
            participants = _participants(by_module, self._pinned_guards)
        _check_writers(participants)
        enabled = self.guards.ordered(joined("&", (self._any(p.commands) for p in participants)))
        if len(text(enabled, self.scope)) > _SHORT:
            enabled = self.scope.define(f"can_{name}", enabled)
        return Synchronisation(label, name, participants, enabled)

    def _prepared(self, commands: list[Command], module: str) -> list[Command]:
        merged = commands if self.has_rates else self.tables.merged(commands, module)
        return [replace(command, guard=self.guards.ordered(command.guard)) for command in merged]

    def _any(self, commands: list[Command]) -> Expr:
        return self.guards.any_of([command.guard for command in commands])

    @cached_property
    def deadlock(self) -> Expr:
        stuck = negated(self.guards.any_of([sync.enabled for sync in self.synchronisations]))
        return stuck if stuck.kind == "bool" else self.scope.define("deadlock", stuck)

    def actions(self, payments: Mapping[str, list[str]], begun: Expr) -> list[str]:
        """One paragraph for each label. `payments` holds the statements that pay its rewards."""
        conditions = [sync.enabled for sync in self.synchronisations]
        if self.has_rates:
            groups = [[self._race(payments)]]
        elif self.is_chain and len(self.guards.exclusive_groups(conditions)) > 1:
            groups = [[self._uniform_choice(payments)]]
        else:
            groups = [self._actions_of(s, payments.get(s.label, [])) for s in self.synchronisations]
        return ["\n".join(self._declaration(action, begun) for action in group) for group in groups]

    def _declaration(self, action: Action, begun: Expr) -> str:
        guard = joined("&", [begun, action.guard])
        when = "" if guard == TRUE else f" when {wrapped(guard, self.scope)}"
        name = self.scope.fresh(action.name)
        return block(f"action {name}{action.parameters}{when}", action.body)

    def _actions_of(self, sync: Synchronisation, payment: list[str]) -> list[Action]:
        if len(sync.participants) == 1 and len(sync.participants[0].groups) <= 1:
            commands, actions = sync.participants[0].commands, []
            for number, command in enumerate(commands, 1):
                name = f"{sync.name}_{number}" if len(commands) > 1 else sync.name
                body = [*statements(command, self.scope), *payment]
                actions.append(Action(name, command.guard, body))
            return actions
        if self.is_chain:
            return [Action(sync.name, sync.enabled, [*self._at_random(sync), *payment])]
        return [self._synchronised(sync, payment)]

    def _synchronised(self, sync: Synchronisation, payment: list[str]) -> Action:
        """One action, with a parameter for each module whose guards may overlap."""
        parameters, guards, body = [], [sync.enabled], []
        for participant in sync.participants:
            if len(participant.groups) == 1:
                body += self._enabled_one(participant.commands)
                continue
            choice = named(f"{participant.module} choice")
            picks = {apply("=", choice, integer(n)): g for n, g in enumerate(participant.groups, 1)}
            parameters.append(f"{text(choice, self.scope)}: 1..{len(picks)}")
            guards.append(joined("|", (joined("&", [p, self._any(g)]) for p, g in picks.items())))
            body += self._branching([(p, self._enabled_one(group)) for p, group in picks.items()])
        listed = f"({', '.join(parameters)})" if parameters else ""
        return Action(sync.name, joined("&", guards), [*body, *payment], listed)

    def _enabled_one(self, group: list[Command]) -> list[str]:
        return self._branching([(c.guard, statements(c, self.scope)) for c in group])

    def _branching(self, arms: list[tuple[Expr, list[str]]]) -> list[str]:
        """An `if` chain over conditions of which exactly one holds."""
        tests: dict[tuple[str, ...], list[Expr]] = defaultdict(list)
        for test, body in arms:
            tests[tuple(body)].append(test)
        # The last case needs no test. It is the one that does nothing, or has the most tests.
        last = () if () in tests else max(reversed(tests), key=lambda body: len(tests[body]))
        del tests[last]
        if not tests:
            return list(last)
        blocks = [block(f"if {self._either(tests[body])}", body) for body in tests]
        blocks += [block("", last).lstrip()] if last else []
        return ["\nelse ".join(blocks).replace("\n}\nelse ", "\n} else ")]

    def _either(self, tests: list[Expr]) -> str:
        return wrapped(joined("|", tests), self.scope, OR, margin=" " * 8)

    def _uniform_choice(self, payments: Mapping[str, list[str]]) -> Action:
        """The one action of a `dtmc` in which several labels may be enabled at once."""
        arms = [
            (self._combinations(sync), [*self._at_random(sync), *payments.get(sync.label, [])])
            for sync in self.synchronisations
        ]
        enabled = joined("|", (sync.enabled for sync in self.synchronisations))
        return Action("next", enabled, self._in_proportion("all choices", arms))

    def _race(self, payments: Mapping[str, list[str]]) -> Action:
        """The one action of a `ctmc`. In a deadlock every rate is 0, and it stays."""
        arms: list[tuple[Expr, list[str]]] = []
        for sync in self.synchronisations:
            payment = payments.get(sync.label, [])
            branches = {
                each.module: rated_branches(each.commands, self.scope) for each in sync.participants
            }
            if len(branches) == 1:
                arms += [(rate, [*body, *payment]) for rate, body in branches.popitem()[1]]
                continue
            sums = [apply("+", *(rate for rate, _ in own)) for own in branches.values()]
            draws = (self._in_proportion(f"{name} rate", own) for name, own in branches.items())
            product = _product(sums)
            arms.append((product, [*(line for draw in draws for line in draw), *payment]))
        return Action("next", TRUE, [chance(arms or [(integer(0), [])], self.scope, "race")])

    def _combinations(self, sync: Synchronisation) -> Expr:
        counts = [
            apply("+", *map(self._any, p.groups)) for p in sync.participants if len(p.groups) > 1
        ]
        return _product([sync.enabled, *counts])

    def _at_random(self, sync: Synchronisation) -> list[str]:
        body = []
        for participant in sync.participants:
            arms = [(self._any(group), self._enabled_one(group)) for group in participant.groups]
            body += self._in_proportion(f"{participant.module} choices", arms)
        return body

    def _in_proportion(self, name: str, arms: list[tuple[Expr, list[str]]]) -> list[str]:
        if len(arms) == 1:
            return arms[0][1]
        total = apply("+", *(weight for weight, _ in arms))
        shares = [(apply("/", weight, named(name)), body) for weight, body in arms]
        declaration = f"let {self.scope.spelt(name)} = {text(total, self.scope)}"
        return [declaration, chance(shares, self.scope)]


def _product(factors: list[Expr]) -> Expr:
    return reduce(lambda left, right: apply("*", left, right), factors)


def _participants(by_module: dict[str, list[Command]], guards: Guards) -> list[Participant]:
    participants = []
    for module, commands in by_module.items():
        indices = guards.exclusive_groups([command.guard for command in commands])
        groups = [[commands[index] for index in group] for group in indices]
        participants.append(Participant(module, commands, groups))
    return participants


def _check_writers(participants: list[Participant]) -> None:
    writers: dict[str, str] = {}
    for participant in participants:
        branches = (branch for command in participant.commands for branch in command.branches)
        for target in (each.target for branch in branches for each in branch.assignments):
            if writers.setdefault(target.text, participant.module) != participant.module:
                message = f"two modules that synchronise both set the global {target.text}"
                raise error(message, target.span)
