"""The native evaluator. It serves bodies, guards, policies, `--where` and `--measure` alike."""

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial, reduce
from typing import NamedTuple

from mdpc import ir
from mdpc.codegen import abi, arithmetic, containers, continuous, states
from mdpc.codegen.builder import INT, POINTER, REAL, Cell, Value
from mdpc.codegen.containers import MISSING, REPEATED, ArrayView
from mdpc.codegen.data import element_of, kind_of, words_of
from mdpc.codegen.function import Function, Site
from mdpc.language import spelling

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_INTRINSICS = {name: f"llvm.{name}.f64" for name in ("sqrt", "sin", "cos")}  # the rest are C's


class Slot(NamedTuple):
    """Where a local or an `x'` is kept."""

    address: Value
    type: ir.Type


class Expressions:
    def __init__(self, code: Function) -> None:
        self.code = code
        self.names: dict[str, Value | Slot] = {}  # locals, and `x'` under that spelling

    def __call__(self, node: ir.Expr) -> Value:
        return getattr(self, f"_{type(node).__name__.lower()}")(node)

    def view(self, node: ir.Expr) -> ArrayView:
        return containers.view_of(self.code, self(node), node.type)

    def checked_index(self, view: ArrayView, key: ir.Expr, name: str) -> Value:
        index = self(key)
        if index.low < 0 or index.high >= view.length.low:
            site = Site(
                key.span,
                lambda index, length: (
                    f"index {index} is outside `{name}`, "
                    + (f"whose indices are 0..{length - 1}" if length else "which is empty")
                ),
                lambda index, _: "an index never counts from the end" if index < 0 else None,
                (ir.INT, ir.INT),
            )
            self.code.require(index.below(view.length), site, index, view.length)
        return index

    def _literal(self, node: ir.Literal) -> Value:
        return self.code.constant(node.value, node.type)

    def _current(self, node: ir.Current) -> Value:
        return states.current(self.code, node.name)

    def _next(self, node: ir.Next) -> Value:
        key = f"{node.name}'"
        return self.named(key) if key in self.names else states.current(self.code, node.name)

    def _local(self, node: ir.Local) -> Value:
        return self.named(node.name)

    def named(self, name: str) -> Value:
        held = self.names[name]
        return self.code.read(held.address, 0, held.type) if isinstance(held, Slot) else held

    def _step(self, _: ir.Step) -> Value:
        return self.code.step.within(0, self.code.context.spec.objective.horizon or 0)

    @contextmanager
    def _binding(self, name: str, value: Value) -> Iterator[None]:
        outer = self.names
        self.names = outer | {name: value}
        yield
        self.names = outer

    def _let(self, node: ir.Let) -> Value:
        with self._binding(node.name, self(node.value)):
            return self(node.body)

    def _convert(self, node: ir.Convert) -> Value:
        operand = self(node.operand)
        if operand.kind != POINTER:
            return operand.to(kind_of(node.type))
        widened = self.code.allocate(node.type, node.span)
        containers.convert(self.code, operand, node.operand.type, widened, node.type)
        return widened

    def _sum(self, node: ir.Sum) -> Value:
        total, terms = self.code.value(0, kind_of(node.type)), []
        for term, subtracted in zip(node.terms, node.subtracted, strict=True):
            terms.append(self(term))
            if len(terms) == 1 and not subtracted:
                total = terms[0]
            else:
                total = arithmetic.exact(self.code, "+-"[subtracted], total, terms[-1], node.span)
        if total.kind == INT:
            return total
        if self.code.context.layout.intervals:
            return arithmetic.cancelled_by_branch(total, terms)
        return arithmetic.cancelled(total, arithmetic.summed_magnitudes(terms))

    def _binary(self, node: ir.Binary) -> Value:
        code, left, right = self.code, self(node.left), self(node.right)
        match node.operator:
            case "*":
                return arithmetic.exact(code, "*", left, right, node.span)
            case "**":
                return arithmetic.power(code, left, right, node.span)
            case "join":
                return self._joined(node, left, node.left.type, right, node.right.type)
            case symbol:
                return arithmetic.divide(code, symbol, left, right, node.span)

    def _joined(
        self, node: ir.Expr, left: Value, left_type: ir.Type, right: Value, right_type: ir.Type
    ) -> Value:
        joined = self.code.allocate(node.type, node.span)
        self.code.put(joined, 0, left, left_type)
        self.code.put(joined.at(words_of(left_type)), 0, right, right_type)
        return joined

    def _compare(self, node: ir.Compare) -> Value:
        left, right = self(node.left), self(node.right)
        if node.operator in _ORDERINGS:
            kind = REAL if left.kind == REAL else INT
            return _ORDERINGS[node.operator](left.to(kind), right.to(kind))
        same = containers.equal(self.code, left, node.left.type, right, node.right.type)
        return same if node.operator == "==" else ~same

    def _place_of(self, item: Value, type: ir.Type, node: ir.Expr, container: Value) -> Value:
        """The index of `item` in `container`, which is the value of `node`."""
        if isinstance(node, ir.Literal) and node.value and isinstance(type, ir.Scalar | ir.Enum):
            keys = [key for key, _ in node.value] if isinstance(node.type, ir.Map) else node.value
            return containers.search_constant(self.code, keys, type, item)
        view = containers.view_of(self.code, container, node.type)
        return containers.search(self.code, view, item, type)

    def _contains(self, node: ir.Contains) -> Value:
        item, container = self(node.item), self(node.container)
        return self._place_of(item, node.item.type, node.container, container).differs(MISSING)

    def _not(self, node: ir.Not) -> Value:
        return ~self(node.operand)

    def _logic(self, node: ir.Logic) -> Value:
        code, decisive = self.code, node.operator == "or"
        if all(map(_is_trivial, node.operands)):  # cheaper than the branches that would skip them
            return reduce(operator.or_ if decisive else operator.and_, map(self, node.operands))
        result, done = code.cell(decisive), code.label()
        for operand in node.operands[:-1]:
            code.jump_if(self(operand) if decisive else ~self(operand), done)
        result.set(self(node.operands[-1]))
        code.place(done)
        return result.get()

    def _conditional(self, node: ir.Conditional) -> Value:
        code, condition = self.code, self(node.condition)
        if _is_trivial(node.then) and _is_trivial(node.otherwise):
            return condition.select(self(node.then), self(node.otherwise))
        result, done = Cell(code.stack(1), kind_of(node.type)), code.label()
        with code.if_then(condition):
            result.set(then := self(node.then))
            code.jump(done)
        result.set(otherwise := self(node.otherwise))
        code.place(done)
        return result.get().within(min(then.low, otherwise.low), max(then.high, otherwise.high))

    def _call(self, node: ir.Call) -> Value:
        code, values = self.code, [self(argument) for argument in node.arguments]
        match node.function, node.arguments[0].type:
            case "min", _:
                return arithmetic.least(*values)
            case "max", _:
                return arithmetic.greatest(*values)
            case "clamp", _:
                return arithmetic.least(arithmetic.greatest(*values[:2]), values[2])
            case "bisect", type:
                view = containers.view_of(code, values[0], type)
                place = containers.lower_bound(code, view.address, view.length, values[1])
                return place.within(0, view.length.high - 1)
            case "abs", _:
                return arithmetic.magnitude(code, values[0], node.span)
            case "floor" | "ceil" | "round", _:
                return arithmetic.to_integer(code, node.function, values[0], node.span)
            case "sign", _:
                return arithmetic.sign(code, values[0], node.span)
            case "zip", type:
                return self._joined(node, values[0], type, values[1], node.arguments[1].type)
            case "len", type:
                return containers.view_of(code, values[0], type).length
            case "keys", _:
                return values[0]
            case "values", ir.Map() as type:
                return containers.values_of(code, values[0], type)
            case "sin" | "cos" as function, _ if isinstance(node.arguments[0], ir.Current):
                # Equations of motion repeat these, and LLVM computes a pair of them in one call.
                call = partial(code.call, REAL, _INTRINSICS[function], values[0])
                return code.once((function, node.arguments[0].name), call)
            case _:
                return code.call(REAL, _INTRINSICS.get(node.function, node.function), *values)

    def _quantile(self, node: ir.Quantile) -> Value:
        parameters = self._checked_parameters(node)
        return continuous.quantile(self.code, node.distribution, self(node.at), parameters)

    def _cumulative(self, node: ir.Cumulative) -> Value:
        parameters = self._checked_parameters(node)
        return continuous.FAMILIES[node.distribution].below(self.code, self(node.at), *parameters)

    def _checked_parameters(self, node: ir.Quantile | ir.Cumulative) -> list[Value]:
        parameters = [self(argument) for argument in node.arguments]
        continuous.check(self.code, node.distribution, parameters, node.span)
        return parameters

    def _index(self, node: ir.Index) -> Value:
        code, type, name = self.code, node.container.type, spelling.excerpt(node.container.span)
        if not isinstance(type, ir.Map):
            view = self.view(node.container)
            return code.read(view.address, self.checked_index(view, node.key, name), node.type)
        entries, key = self(node.container), self(node.key)
        place = self._place_of(key, node.key.type, node.container, entries)
        shown = [node.key.type] * _can_be_shown(node.key.type)

        def describe(place: int, *key: object) -> str:
            written = spelling.literal(key[0], shown[0]) if key else spelling.excerpt(node.key.span)
            problem = "twice" if place == REPEATED else "nowhere"
            return f"the key `{written}` is {problem} in the map `{name}`"

        code.require(place >= 0, Site(node.key.span, describe, None, (ir.INT, *shown)), place, key)
        values = containers.values_of(code, entries, type)
        first = values if type.length is not None else values.to(POINTER).at(1)
        return code.read(first, place, node.type)

    def _makearray(self, node: ir.MakeArray) -> Value:
        array = self.code.allocate(node.type, node.span)
        for i, element in enumerate(node.elements):
            self.code.put(array, i, self(element), element.type)
        return array

    def _makemap(self, node: ir.MakeMap) -> Value:
        keys = self.code.allocate(node.type, node.span)
        values = keys.at(len(node.keys) * words_of(element_of(node.type)))
        for i, (key, value) in enumerate(zip(node.keys, node.values, strict=True)):
            self.code.put(keys, i, self(key), key.type)
            self.code.put(values, i, self(value), value.type)
        return keys

    @contextmanager
    def _generating(self, node: ir.Reduce) -> Iterator[tuple[Value, Value]]:
        """Loops over a generator, yielding each round's number and item."""
        code, view = self.code, None
        if isinstance(node.over, ir.Range):
            low, high = self(node.over.low), self(node.over.high)
            count = range_length(code, low, high)
        else:
            view = self.view(node.over)
            count = view.length
        with code.for_range(count) as i:
            code.consume_fuel(1, node.span)
            bound = (
                code.read(view.address, i, view.element)
                if view
                else (i + low).within(low.low, high.high)
            )
            skipped = code.label()
            with self._binding(node.name, bound):
                if node.condition:
                    code.jump_if(~self(node.condition), skipped)
                yield i, self(node.item)
            code.place(skipped)

    def _reduce(self, node: ir.Reduce) -> Value:
        match node.function:
            case "sum":
                return self._total(node)
            case "prod":
                return self._product(node)
            case "any" | "all":
                return self._quantify(node)
            case "min" | "max":
                return self._extreme(node)
        array = self.code.allocate(node.type, node.span)
        with self._generating(node) as (i, item):
            self.code.put(array, i, item, node.item.type)
        return array

    def _total(self, node: ir.Reduce) -> Value:
        code = self.code
        total, magnitude = code.cell(code.value(0, kind_of(node.type))), code.cell(0.0)
        with self._generating(node) as (_, item):
            total.set(arithmetic.exact(code, "+", total.get(), item.to(total.kind), node.span))
            if total.kind == REAL:
                magnitude.add(abs(item))
        if total.kind == INT:
            return total.get()
        return arithmetic.cancelled(total.get(), magnitude.get())

    def _product(self, node: ir.Reduce) -> Value:
        product = self.code.cell(self.code.value(1, kind_of(node.type)))
        with self._generating(node) as (_, item):
            product.set(arithmetic.exact(self.code, "*", product.get(), item, node.span))
        return product.get()

    def _quantify(self, node: ir.Reduce) -> Value:
        code, decisive = self.code, node.function == "any"
        result, done = code.cell(decisive), code.label()
        with self._generating(node) as (_, item):
            code.jump_if(item if decisive else ~item, done)
        result.set(not decisive)
        code.place(done)
        return result.get()

    def _extreme(self, node: ir.Reduce) -> Value:
        code = self.code
        best, found = code.cell(code.value(0, kind_of(node.type))), code.cell(False)
        better = arithmetic.least if node.function == "min" else arithmetic.greatest
        with self._generating(node) as (_, item):
            best.set(found.get().select(better(best.get(), item), item))
            found.set(True)
        code.require(found.get(), Site(node.span, f"`{node.function}` has nothing to choose from"))
        return best.get()

    def _makeaction(self, node: ir.MakeAction) -> Value:
        code, spec = self.code, self.code.context.spec
        index = [str(action.name) for action in spec.actions].index(node.name)
        action, first = spec.actions[index], spec.action_offsets[index]
        values = [self(argument) for argument in node.arguments]
        types = tuple(argument.type for argument in node.arguments)

        def describe(*arguments: object) -> str:
            written = ",".join(map(spelling.literal, arguments, types))
            return f"the policy picks `{node.name}({written})`, which is never available"

        number = code.value(0)
        for parameter, value in zip(action.parameters, values, strict=True):
            if parameter in action.real_parameters:  # its ends are checked when it is taken
                code.buffer(abi.ARGUMENTS).store(action.real_parameters.index(parameter), value)
                continue
            position, is_there = states.position_of(code, parameter.domain, value)
            code.require(is_there, Site(node.span, describe, types=types), *values)
            number = number * parameter.domain.size + position
        return number + first


def range_length(code: Function, low: Value, high: Value) -> Value:
    """The number of integers in `low..high`, capped far beyond what any loop may run."""
    width, cap = high - low, 2**62
    length = (high < low).select(0, width.below(cap).select(width + 1, cap))
    return length.within(max(0, high.low - low.high + 1), max(0, high.high - low.low + 1))


def _is_trivial(node: ir.Expr) -> bool:
    """Whether `node` is cheap and cannot fault."""
    match node:
        case ir.Literal() | ir.Current() | ir.Next() | ir.Local() | ir.Step():
            return True
        case ir.Compare(left=left, right=right):
            return not isinstance(left.type, ir.Array) and _is_trivial(left) and _is_trivial(right)
        case ir.Not() | ir.Logic():
            return all(
                _is_trivial(child) for child in node.children() if isinstance(child, ir.Expr)
            )
        case _:
            return False


def _can_be_shown(type: ir.Type) -> bool:
    if isinstance(type, ir.Array):
        fits = type.length is not None and words_of(type) < abi.DETAIL_WORDS
        return fits and _can_be_shown(type.element)
    return not isinstance(type, ir.Map)
