"""Translates a model in the PRISM language, with one property, into a spec."""

from collections.abc import Callable, Mapping

from mdpc import limits
from mdpc.diagnostics import Source, error
from mdpc.formats.prism import syntax
from mdpc.formats.prism.composition import Composition
from mdpc.formats.prism.objective import PropertyTranslation
from mdpc.formats.prism.parser import parse_expression, parse_model, read_property
from mdpc.formats.prism.printing import constants, formulas, needed_constants, text, wrapped
from mdpc.formats.prism.semantics import Scope, System, assemble
from mdpc.formats.prism.start import Start
from mdpc.formats.prism.syntax import FALSE, TRUE, Constant, Expr, Property, joined, named
from mdpc.language import analyse


def translate(
    source: Source, wanted: str | None, file: Source | None, settings: Mapping[str, str]
) -> list[str]:
    """The spec's paragraphs. `wanted` is a property, or its name in the properties `file`."""
    declarations = parse_model(source)
    query, more = read_property(wanted, file)
    values = {name: parse_expression(Source(f"--set {name}", v)) for name, v in settings.items()}

    def new_system() -> System:
        system = assemble([*declarations, *more], values)
        if not system.modules:
            raise error(f"{source.name} has no module")
        _declare_constants_of(query, values, system.scope)
        return system

    try:
        return _paragraphs(new_system(), query, new_system)
    except RecursionError:
        raise error(f"the formulas or constants of {source.name} nest too deeply") from None


def _paragraphs(system: System, query: Property, new_system: Callable[[], System]) -> list[str]:
    scope, own = system.scope, dict(system.scope.declared)
    for name in sorted(own, key=lambda name: name.startswith('"')):
        scope.spelt(name)  # in a clash, the model's names are kept first, then its labels
    composition = Composition(system)
    for label, meaning in ((syntax.DEADLOCK, composition.deadlock), (syntax.INIT, system.init)):
        if label.text in query.names() and label.text not in own:
            scope.declare(syntax.Formula(label, meaning))
    pinned = {name: syntax.integer(value) for name, value in composition.pinned.items()}
    start = Start(system, query, lambda states: _reachable(states, query, new_system, pinned))
    objective = PropertyTranslation(query, system, start)
    heading = "\n".join([f"# {' '.join(query.span.text.split())}", *objective.criterion])
    deadlock = FALSE if system.has_rates else joined("&", [start.begun, composition.deadlock])
    body = [
        "\n".join([*start.declarations(), *objective.counters]),
        start.paragraph(),
        _fixed_constants(pinned, scope),
        formulas(scope, own),
        "\n".join(objective.endings),
        *composition.actions(objective.payments, start.begun),
        _at_deadlock(deadlock, objective, scope),
        objective.after(),
        formulas(scope, [name for name in scope.declared if name not in own]),
        *composition.tables.declarations,
    ]
    return [heading, constants(scope, [heading, *body]), *body]


def _reachable(
    condition: Expr, query: Property, new_system: Callable[[], System], pinned: dict[str, Expr]
) -> dict[Expr, list[str]]:
    """Each variable's values in the reachable states that satisfy the condition.

    They are found by building the spec for `S [ condition ]`, which has no terminal states and pays
    1 in just those states. The constants on which they depend are added to `pinned`.
    """
    from mdpc.model import Model

    system = new_system()
    path = syntax.Path("steady_state", condition)
    steady_state = Property("S", "max", None, path, None, query.span)
    heading, declared, *body = _paragraphs(system, steady_state, new_system)
    pinned |= needed_constants(system.scope, body)
    model = Model(analyse(Source("<imported spec>", "\n".join([heading, declared, *body]))))
    matrices = model.matrices()
    states = model.states[matrices.R[matrices.first_row[:-1]] > 0]
    if not len(states):
        raise error("no reachable state passes the filter", query.span)
    if len(states) * len(system.variables) > limits.FILTER_VALUES:
        message = f"the filter's states have more values than the limit of {limits.FILTER_VALUES:,}"
        hint = "import the property without it; `mdpc solve --where` then gives those values"
        raise error(message, query.span, hint)
    columns = zip(
        system.variables, model.spec.variables, model.layout.positions(states).T, strict=True
    )
    return {
        variable.name: [str(built.domain.values[at]).lower() for at in positions.tolist()]
        for variable, built, positions in columns
    }


def _declare_constants_of(query: Property, values: Mapping[str, Expr], scope: Scope) -> None:
    """Declares the constants that only the property reads. Other unknown settings are errors."""
    for name, value in values.items():
        if name in query.names() and name not in scope.declared:
            scope.declare(Constant(named(name), None, value))
        if not isinstance(scope.declared.get(name), Constant):
            known = [key for key, each in scope.declared.items() if isinstance(each, Constant)]
            hint = f"its constants are {', '.join(known)}" if known else None
            raise error(f"the model has no constant {name}", hint=hint)


def _fixed_constants(pinned: Mapping[str, Expr], scope: Scope) -> str:
    tests = joined("&", (syntax.apply("=", named(name), value) for name, value in pinned.items()))
    remark = "# The translation depends on these values. For others, import the model again."
    return f"{remark}\nstart when {wrapped(tests, scope)}" if pinned else ""


def _at_deadlock(deadlock: Expr, objective: PropertyTranslation, scope: Scope) -> str:
    if deadlock == FALSE:
        return ""
    if objective.stops_at_deadlock and deadlock != TRUE:  # a spec needs an action
        return f"terminal when {text(deadlock, scope)}"
    return f"action {scope.fresh('stay')} when {text(deadlock, scope)} {{}}  # PRISM's self-loop"
