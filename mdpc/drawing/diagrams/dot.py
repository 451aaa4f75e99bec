"""Writes a subgraph in the DOT language: open states, solid actions, and an arrow for each outcome.
Every label is escaped here.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from html import escape
from math import hypot
from pathlib import Path
from textwrap import TextWrapper, wrap
from typing import Any

import graphviz
import numpy as np
from graphviz import nohtml

from mdpc import ir
from mdpc.diagnostics import TooLarge, counted
from mdpc.drawing.diagrams.subgraph import ActionNode, StateNode, Subgraph
from mdpc.drawing.pictures import Picture
from mdpc.drawing.policy_overlay import EvaluatedPolicy, LookaheadOverlay, Overlay
from mdpc.drawing.style import FAMILY, Theme, number, rounded, text_width, without_markup
from mdpc.matrices import Int64Array
from mdpc.model import Model, Outcome
from mdpc.reports.table import shown

_FONT = f"{FAMILY},Verdana,sans-serif"  # Verdana is as wide, so the labels fit in any browser
_LARGEST_CIRCLE = 86.0  # points across; states with longer names are rounded boxes
_LEADING = 1.25
NAME, LABEL, SMALL = 11, 10, 9

CAPTION_LINE = 90
_MOST_STARTS = 100_000

_LONGEST_FORMULA = 28
_LINE = 30  # characters in a line of a state's label
_MOST_LINES = 8
_FEW_VARIABLES = 3  # with more, those that are constant in the picture go in its caption
_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*")


class Diagram(Picture, graphviz.Digraph):
    formats = ("svg", "png", "pdf", "dot")

    def to_bytes(self, format: str) -> bytes:
        if format == "dot":
            return self.source.encode()
        from mdpc.drawing.diagrams.layout import draw

        return draw(self.source, format, self.engine)

    def all_text(self) -> str:
        return without_markup(self.source)

    def pipe(self, format: str | None = None, *, encoding: str | None = None, **_: Any) -> Any:
        data = self.to_bytes(format or self.format)
        return data.decode(encoding) if encoding else data

    def render(
        self,
        filename: str | Path | None = None,
        directory: str | Path | None = None,
        view: bool = False,
        cleanup: bool = False,
        format: str | None = None,
        *,
        outfile: str | Path | None = None,
        **_: Any,
    ) -> str:
        """As `Digraph.render`, but it leaves no source file behind."""
        name = outfile or f"{filename or self.filename}.{format or self.format}"
        path = Path(directory or self.directory, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        self.write(path)
        if view:
            graphviz.view(path)
        return str(path)


Attributes = dict[str, str]


@dataclass(frozen=True)
class _Line:
    text: str
    size: int
    colour: str


def _blank(name: str, theme: Theme, tree: bool) -> Diagram:
    font = {"fontname": _FONT, "fontcolor": theme.foreground, "color": theme.foreground}
    graph = {
        "class": "backup" if tree else "transitions",
        "rankdir": "TB" if tree else "LR",
        "bgcolor": theme.background,
        "pad": "0.15",
        "fontname": _FONT,
    }
    return Diagram(
        name if name.isidentifier() else "mdp",
        graph_attr=graph,
        node_attr=font | {"fontsize": str(NAME), "margin": "0", "penwidth": "1.2"},
        edge_attr=font | {"fontsize": str(LABEL), "arrowsize": "0.65"},
    )


def _outline(labels: Sequence[Sequence[_Line]], least: float) -> Attributes:
    """One shape and size that holds any of these labels."""
    across = max([least, *map(_diameter, labels)])
    if across <= _LARGEST_CIRCLE:
        return {"shape": "circle", "fixedsize": "shape", **_box(across, across)}
    width, height = map(max, zip(*map(_size, labels), strict=True))
    return {"shape": "box", "style": "rounded", **_box(width + 16, height + 16)}


def _markup(lines: Sequence[_Line]) -> str:
    rows = "".join(
        f'<tr><td><font point-size="{line.size}" color="{line.colour}">'
        f"{_escaped(line.text) or ' '}</font></td></tr>"
        for line in lines
    )
    return f'<<table border="0" cellspacing="0" cellpadding="0">{rows}</table>>' if rows else ""


def _escaped(text: str) -> str:
    return escape(shown(text)).replace("\\", "\\\\")


def _size(lines: Sequence[_Line]) -> tuple[float, float]:
    width = max((text_width(line.text) * line.size for line in lines), default=0)
    return width, sum(_LEADING * line.size for line in lines)


def _diameter(lines: Sequence[_Line]) -> float:
    """The diameter of the smallest circle around the centred lines of text."""
    top, diameter = _size(lines)[1] / 2, 0.0
    for line in lines:
        bottom = top - _LEADING * line.size
        diagonal = hypot(text_width(line.text) * line.size, 2 * max(top, -bottom))
        diameter = max(diameter, diagonal + 6)
        top = bottom
    return diameter


def _box(width: float, height: float) -> Attributes:
    return {"width": f"{width / 72:.3f}", "height": f"{height / 72:.3f}"}


class DiagramBuilder:
    """Adds a subgraph's nodes and edges to an empty diagram. `build` is called once."""

    def __init__(
        self, model: Model, part: Subgraph, overlay: Overlay | None, theme: Theme, symbolic: bool
    ) -> None:
        self.model, self.part, self.overlay, self.theme = model, part, overlay, theme
        self.tree = part.bounds.tree
        # By whether the policy takes an action, or None where no policy is shown.
        self.colours = {None: theme.foreground, True: theme.accent, False: theme.muted}
        self.arrow_labels = _ArrowLabels(model.spec, symbolic)
        self.names = {node: f"s{index}" for index, node in enumerate(part.nodes)}
        self.dots: dict[ActionNode, str] = {}  # the names of those that are drawn so far
        self.order = _left_to_right(model, part)
        self.starts = _starts(model)
        self.diagram = _blank(model.name, theme, self.tree)

    def build(self) -> Diagram:
        lines, shared = _state_lines(self.model, self.part.nodes)
        self._states(lines)
        for node in self.part.nodes:
            for branch in node.branches:
                self._branch(node, branch)
            if node.cut_actions and not (self.tree and node.depth == self.part.bounds.depth):
                more = counted(node.cut_actions, "more action" if node.branches else "action")
                self._cut(self.names[node], more, "", self.order[node] + self._side(node, []))
        caption = [_Line(text, SMALL, self.theme.muted) for text in [" ", *self._caption(shared)]]
        self.diagram.graph_attr["label"] = _markup(caption)
        return self.diagram

    def _states(self, names: list[list[str]]) -> None:
        nodes = self.part.nodes
        starts = list(map(self._is_start, nodes))
        labels = list(map(self._state_label, nodes, names, starts))
        acting = [lines for node, lines in zip(nodes, labels, strict=True) if node.weights]
        outline = _outline(acting, 34 if self.tree else 50)
        for node, lines, start in zip(nodes, labels, starts, strict=True):
            marks = {"class": "state start", "penwidth": "2.2"} if start else {"class": "state"}
            look = outline | marks if node.weights else self._terminal_look(lines)
            self._node(self.names[node], lines, look, self.order[node])

    def _terminal_look(self, lines: Sequence[_Line]) -> Attributes:
        width, height = _size(lines)
        box = _box(width + 14, max(height + 14, min(width + 14, 50)))
        fill = {"style": "filled", "fillcolor": self.theme.faint}
        return {"class": "state terminal", "shape": "box", **fill, **box}

    def _is_start(self, node: StateNode) -> bool:
        if self.tree or (self.part.bounds.by_step and node.step):
            return False
        return bool((self.starts == node.state).all(axis=1).any())

    def _state_label(self, node: StateNode, names: list[str], start: bool) -> list[_Line]:
        above = ["start"] if start else [f"step {node.step}"] if self.part.bounds.by_step else []
        lines = [_Line(text, SMALL - 1, self.theme.muted) for text in above]
        size = NAME if len(names) < 3 else LABEL
        lines += [_Line(text, size, self.theme.foreground) for text in names]
        if node.worth:
            lines.append(_Line(f"worth {number(node.worth)}", SMALL, self.theme.foreground))
        elif isinstance(self.overlay, EvaluatedPolicy | LookaheadOverlay) and node.weights:
            value = self.overlay.value(node.state, node.step)
            lines += [] if value is None else [_Line(rounded(value), LABEL, self.theme.accent)]
        return lines

    def _dot(self, node: StateNode, branch: ActionNode, chosen: bool | None) -> str:
        """Joins a state to an action's dot, which is added unless it is shared, and names that."""
        name, weight = f"{self.names[node]}_a{branch.action}", node.weights[branch.action]
        label = self.model.actions[branch.action] + f" ({number(weight)})" * (0 < weight < 1)
        if (dot := self.dots.setdefault(branch.same_as or branch, name)) == name:
            marks = {
                "class": "action chosen" if chosen else "action",
                "color": self.colours[chosen],
            }
            across = 10 if chosen else 8
            look = {"shape": "point", **_box(across, across), **marks}
            self._node(name, [], look, self._dot_order(node, branch))
        self._edge(self.names[node], dot, label, chosen, dir="none")
        return dot

    def _dot_order(self, node: StateNode, branch: ActionNode) -> float:
        return self.order[node] + self._side(node, [target for _, target in branch.arrows])

    def _branch(self, node: StateNode, branch: ActionNode) -> None:
        chosen = node.weights[branch.action] > 0 if self.overlay else None
        name, order = self._dot(node, branch, chosen), self._dot_order(node, branch)
        if branch.same_as:
            return
        for outcome, target in branch.arrows:
            head = self.names[target] if target else self._end(name)
            self._edge(name, head, self.arrow_labels.of(outcome), chosen)
        if not branch.arrows:
            self._cut(name, "too many outcomes to list", "", order + 0.1)
        elif branch.cut_outcomes:
            more = f"{branch.cut_outcomes:,} more"
            self._cut(name, more, number(branch.cut_probability), order + 0.1)

    def _side(self, node: StateNode, targets: list[StateNode | None]) -> float:
        """The offset of an action's `order` from its state's.

        An action is placed on the side of its successors, and a self-loop on the outer side.
        """
        here, last = self.order[node], len(self.order)
        pull = sum((self.order[target] if target else last) - here for target in targets)
        return -0.3 if pull < 0 or (set(targets) == {node} and here < (last - 1) / 2) else 0.3

    def _end(self, action: str) -> str:
        name = f"{action}_end{len(self.diagram.body)}"
        self._node(name, [], self._terminal_look([]), len(self.order) + 0.5)
        return name

    def _cut(self, tail: str, text: str, label: str, order: float) -> None:
        """Adds the node that stands for omitted actions or outcomes."""
        name, lines = f"{tail}_rest", [_Line(text, SMALL, self.theme.muted)]
        width, height = _size(lines)
        look = {"class": "cut", "shape": "none", **_box(width + 10, height + 8)}
        self._node(name, lines, look, order)
        self._edge(tail, name, label, False, **{"class": "cut", "style": "dashed"})

    def _node(self, name: str, lines: Sequence[_Line], look: Attributes, order: float) -> None:
        self.diagram.node(name, _markup(lines), order=f"{order:g}", **look)

    def _edge(self, tail: str, head: str, text: str, chosen: bool | None, **more: str) -> None:
        label = nohtml(_escaped(text))
        if self.tree and text:
            table = f'border="0" cellspacing="0" cellpadding="1" bgcolor="{self.theme.background}"'
            label = f"<<table {table}><tr><td>{label}</td></tr></table>>"
        colour, width = self.colours[chosen], {None: "1", True: "2", False: "0.8"}[chosen]
        self.diagram.edge(tail, head, label, color=colour, fontcolor=colour, penwidth=width, **more)

    def _caption(self, shared: list[str]) -> list[str]:
        key = f"arrows: probability, {'cost' if self.model.minimise else 'reward'}"
        parts = ["; ".join(filter(None, [key, ", ".join(self.arrow_labels.constants())]))]
        if shared:
            parts.append(f"in all these states {', '.join(shared)}")
        if self.overlay:
            parts.append(self._policy_caption(self.overlay))
        return [line for text in parts for line in wrap(text, CAPTION_LINE, max_lines=6)]

    def _policy_caption(self, overlay: Overlay) -> str:
        bounds, text = self.part.bounds, f"heavy lines: {overlay.name}"
        if self.model.objective.horizon is not None and not bounds.by_step:
            text += f" at step {bounds.step}"
        if isinstance(overlay, EvaluatedPolicy | LookaheadOverlay):
            text += f"{overlay.gain_remark}; in each state: its {overlay.quantity}"
        return text


def _starts(model: Model) -> Int64Array:
    """The states to mark as starts: none, if they are too many to list."""
    with suppress(TooLarge):
        if len(states := model.starts(_MOST_STARTS + 1)[0]) <= _MOST_STARTS:
            return states
    return np.empty((0, model.layout.words), np.int64)


def _left_to_right(model: Model, part: Subgraph) -> dict[StateNode, int]:
    """Orders the states as found or by their variables, whichever gives the shorter arrows."""
    by_value = sorted(
        part.nodes, key=lambda s: (s.step, model.layout.positions(s.state[None])[0].tolist())
    )
    links = [(s, t) for s in part.nodes for m in s.branches for _, t in m.arrows if t]
    orders = [{s: place for place, s in enumerate(nodes)} for nodes in (part.nodes, by_value)]
    return min(orders, key=lambda order: sum(abs(order[s] - order[t]) for s, t in links))


def _state_lines(model: Model, nodes: Sequence[StateNode]) -> tuple[list[list[str]], list[str]]:
    """The lines of each state's label, and the assignments left out because all share them."""
    valuations = [model.layout.valuation(node.state) for node in nodes]
    for valuation in valuations:
        for name, variable in model.layout.variables.items():
            if isinstance(variable.domain, ir.Interval):
                valuation[name] = np.vectorize(rounded)(valuation[name]).tolist()
    if model.spec.table and list(valuations[0]) == ["state"]:
        return [[shown(valuation["state"])] for valuation in valuations], []
    rows = [[f"{shown(name)}={_value(value)}" for name, value in v.items()] for v in valuations]
    shared = [text for text in rows[0] if all(text in row for row in rows)]
    if len(rows[0]) <= _FEW_VARIABLES or len(shared) == len(rows[0]):
        shared = []
    return [_lines([text for text in row if text not in shared]) for row in rows], shared


def _value(value: object) -> str:
    if isinstance(value, list | tuple) and len(value) > 2 and isinstance(value[0], bool):
        return "".join("01"[flag] for flag in value)
    return shown(value)


def _lines(assignments: list[str]) -> list[str]:
    if len(assignments) > 4:
        assignments = [", ".join(assignments)]
    wrapper = TextWrapper(_LINE, max_lines=_MOST_LINES, placeholder=" …")
    return [line for text in assignments for line in wrapper.wrap(text)]


@dataclass
class _ArrowLabels:
    """Labels an arrow with `probability, reward`, keeping the formulas of a table spec."""

    spec: ir.Spec
    symbolic: bool
    names: set[str] = field(default_factory=set)  # the constants that the formulas mention

    def of(self, outcome: Outcome) -> str:
        sign = "+" * (outcome.reward > 0 and not self.spec.objective.minimise)
        probability = self._formula(outcome, 0) or number(outcome.probability)
        return f"{probability}, {self._formula(outcome, 1) or sign + number(outcome.reward)}"

    def constants(self) -> list[str]:
        return [
            f"{c.name} = {number(c.value) if isinstance(c.value, float) else shown(c.value)}"
            for c in self.spec.constants
            if c.name in self.names and len(shown(c.value)) <= 2 * _LONGEST_FORMULA
        ]

    def _formula(self, outcome: Outcome, column: int) -> str | None:
        places = self.spec.table.places if self.symbolic and self.spec.table else None
        if places is None or not len(places) or outcome.row is None:
            return None
        start, end = places[outcome.row, column]
        text = self.spec.span.source.text[start:end]
        names = _NAME.findall(text)
        if not names or len(text) > _LONGEST_FORMULA or "\n" in text:
            return None
        self.names.update(names)
        return " ".join(text.split())
