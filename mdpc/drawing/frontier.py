"""`plot_frontier`: the best start value at each total of a named amount."""

from mdpc.analysis.frontier import Frontier
from mdpc.drawing.charts import Chart, chart, escape_math
from mdpc.drawing.pictures import cannot_draw


def plot_frontier(frontier: Frontier, theme: str = "light") -> Chart:
    if not isinstance(frontier, Frontier):
        raise cannot_draw("plot_frontier", frontier)
    model, totals, values = frontier.model, frontier.totals, frontier.values
    objective = model.objective
    best = values.argmin() if model.minimise else values.argmax()
    with chart(theme) as figure:
        axes = figure.subplots()
        axes.plot(totals, values, marker="o", ms=3)
        free = any(frontier.name in dict(each.factors) for each in objective.constraints)
        label = f"optimum with no constraint on {frontier.name}" if free else "optimum"
        axes.plot(totals[best], values[best], "o", label=escape_math(label))
        axes.legend(frameon=True)
        axes.set(
            title=escape_math(model.name),
            xlabel=escape_math(
                f"{frontier.name} per {objective.unit}"
                if objective.kind == "average"
                else f"total of {frontier.name}"
            ),
            ylabel="least cost" if model.minimise else "best value",
        )
    figure.inputs = frontier.inputs
    return figure
