"""What a rule may test and what it may do, and how that is written in mdpc and in Python."""

import keyword
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations
from math import prod
from typing import Any, NamedTuple

import numpy as np

from mdpc import ir
from mdpc.analysis.reporting.columns import slots
from mdpc.analysis.rules.decision_tree import Feature, Split, Tree
from mdpc.diagnostics import SpecError
from mdpc.language import spelling
from mdpc.matrices import IndexArray
from mdpc.model import Model

_MOST_PAIRED = 8  # numbers in the state, up to which each pair's sum and difference is a quantity


@dataclass(frozen=True, eq=False)
class Quantity:
    """A variable, or a sum of some, with its value at each point."""

    terms: tuple[tuple[int, str], ...]  # signs and names
    type: ir.Type
    values: list[Any]  # the distinct ones, ascending if they are numbers
    codes: np.ndarray

    @classmethod
    def of(cls, numbers: np.ndarray, *terms: tuple[int, str]) -> "Quantity":
        values, codes = np.unique(numbers, return_inverse=True)
        return cls(terms, ir.INT if numbers.dtype.kind == "i" else ir.REAL, values.tolist(), codes)

    @property
    def numbers(self) -> np.ndarray:
        return np.array(self.values)[self.codes]

    @property
    def feature(self) -> Feature:
        return Feature(self.codes, self.type in (ir.INT, ir.REAL))


class Output(NamedTuple):
    """An action. With a `quantity`, the argument at `parameter` is `constant + sign * quantity`."""

    action: int
    parameter: int = 0
    constant: int = 0
    sign: int = 0
    quantity: Quantity | None = None


def quantities(model: Model, states: np.ndarray, steps: np.ndarray) -> list[Quantity]:
    """The simpler ones come first."""
    positions, found = model.layout.positions(model.states[states]).T, []
    for (name, domain), places in zip(slots(model), positions, strict=True):
        used, codes = np.unique(places, return_inverse=True)
        values = [domain.values[place] for place in used.tolist()]
        found.append(Quantity(((1, name),), domain.type, values, codes))
    if model.objective.horizon is not None:
        found.append(Quantity.of(steps, (1, "step")))
    whole = {q.terms[0][1]: q.numbers for q in found if q.type == ir.INT and len(q.values) > 1}
    for variable in model.spec.variables:
        if (variable.length or 0) > 1 and variable.domain.type in (ir.INT, ir.BOOL):
            elements = [q for q in found if q.terms[0][1].startswith(f"{variable.name}[")]
            total, text = sum(q.numbers.astype(int) for q in elements), f"sum({variable.name})"
            with suppress(SpecError):  # the spec may have taken the name `sum` over
                given = model.evaluate(model.program.number(text, "--rule"), model.states[states])
                found += [Quantity.of(total, (1, text))] * np.array_equal(given, total)  # type: ignore[arg-type]
    for one, other in combinations(whole if len(whole) <= _MOST_PAIRED else (), 2):
        found += [Quantity.of(whole[one] + s * whole[other], (1, one), (s, other)) for s in (1, -1)]
    return [quantity for quantity in found if len(quantity.values) > 1]


def affine_outputs(
    model: Model, available: list[Quantity], points: np.ndarray, actions: IndexArray
) -> Iterator[tuple[int, Output]]:
    """Outputs such as `order(30 - stock)`, each with the number of the given pairs that it fits."""
    for first, family in zip(model.spec.action_offsets, model.spec.actions, strict=False):
        sizes = [parameter.domain.size for parameter in family.parameters]
        own = (first <= actions) & (actions < first + prod(sizes))
        for place, parameter in enumerate(family.parameters):
            if not isinstance(values := parameter.domain.values, range):
                continue
            stride = prod(sizes[place + 1 :])
            position = (actions[own] - first) // stride % len(values)
            base = actions[own] - position * stride
            for quantity in (each for each in available if each.type == ir.INT):
                for sign in (-1, 1):
                    constant = values.start + position - sign * quantity.numbers[points[own]]
                    keys, counts = np.unique([base, constant], axis=1, return_counts=True)
                    for key, count in zip(keys.T.tolist(), counts.tolist(), strict=True):
                        yield count, Output(key[0], place, key[1], sign, quantity)


def actions_of(model: Model, output: Output) -> np.ndarray:
    """The action of an affine output at each point, or -1 where its argument is out of range."""
    assert output.quantity
    family, _ = model.actions.decode(output.action)
    domain = family.parameters[output.parameter].domain
    stride = prod(parameter.domain.size for parameter in family.parameters[output.parameter + 1 :])
    position = output.constant + output.sign * output.quantity.numbers - domain.low
    return np.where(
        (position >= 0) & (position < domain.size), output.action + position * stride, -1
    )


@dataclass(frozen=True)
class Writer:
    """Writes a tree as an expression of the language."""

    model: Model
    quantities: list[Quantity]
    outputs: list[Output]

    def text(self, tree: Tree) -> str:
        if not isinstance(tree, Split):
            name, arguments = self.call(self.outputs[tree])
            return (
                f"{spelling.name(name)}({', '.join(arguments)})"
                if arguments
                else spelling.name(name)
            )
        yes = f"({self.text(tree.yes)})" if isinstance(tree.yes, Split) else self.text(tree.yes)
        return f"if {self.test(tree)} then {yes} else {self.text(tree.no)}"

    def test(self, split: Split) -> str:
        quantity = self.quantities[split.feature]
        name, values = self.sum(quantity.terms), [quantity.values[code] for code in split.codes]
        if quantity.type == ir.BOOL:
            return name if values[0] else f"not {name}"
        listed = [self.literal(value, quantity.type) for value in values]
        if quantity.feature.is_ordered:
            return f"{name} <= {listed[-1]}"
        return f"{name} == {listed[0]}" if len(listed) == 1 else f"{name} in [{', '.join(listed)}]"

    def call(self, output: Output) -> tuple[str | int, list[str]]:
        family, values = self.model.actions.decode(output.action)
        arguments = [*map(self.literal, values, (each.domain.type for each in family.parameters))]
        if output.quantity:
            terms = [(output.sign * sign, name) for sign, name in output.quantity.terms]
            terms += [(np.sign(output.constant), str(abs(output.constant)))] * bool(output.constant)
            arguments[output.parameter] = self.sum(sorted(terms, key=lambda term: -term[0]))
        return family.name, arguments

    def sum(self, terms: Any) -> str:
        text = "".join(f" {'+' if sign > 0 else '-'} {self.name(name)}" for sign, name in terms)
        return text[3:] if text[1] == "+" else f"-{text[3:]}"

    def name(self, name: str) -> str:
        return name

    def literal(self, value: Any, type: ir.Type) -> str:
        return spelling.literal(value, type)


class PythonWriter(Writer):
    """Writes a tree as a function that needs nothing but Python."""

    def text(self, tree: Tree) -> str:
        names = [variable.name for variable in self.model.spec.variables]
        names += ["step"] * (self.model.objective.horizon is not None and "step" not in names)
        lines = [
            f"def policy({', '.join(map(self.name, names))}):",
            '    """The action to take, as a tuple of its name and its arguments."""',
            *self._lines(tree, "    "),
        ]
        return "\n".join(lines) + "\n"

    def _lines(self, tree: Tree, indent: str) -> Iterator[str]:
        while isinstance(tree, Split):
            yield f"{indent}if {self.test(tree)}:"
            yield from self._lines(tree.yes, indent + "    ")
            tree = tree.no
        name, arguments = self.call(self.outputs[tree])
        yield f"{indent}return ({', '.join([repr(name), *arguments])}{',' * (not arguments)})"

    def name(self, name: str) -> str:
        for variable in self.model.spec.variables:
            if keyword.iskeyword(variable.name):
                before, _, after = name.rpartition(variable.name)
                if before in ("", "sum(") and after[:1] in ("", "[", ")") and _:
                    return f"{before}{variable.name}_{after}"
        return name

    def literal(self, value: Any, type: ir.Type) -> str:
        return repr(value)
