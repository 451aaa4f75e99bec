from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from matplotlib.text import Text

import mdpc
from mdpc.drawing.plots.view import points_of, view_of
from mdpc.drawing.policy_overlay import EvaluatedPolicy

HEADINGS = {(1, 0): "→", (-1, 0): "←", (0, 1): "↑", (0, -1): "↓"}


def as_seen(axes, cells):
    """{(column, row): text} as rows from the top of the picture."""
    rows = sorted({row for _, row in cells}, reverse=not axes.yaxis_inverted())
    columns = sorted({column for column, _ in cells}, reverse=bool(axes.xaxis_inverted()))
    return [[cells.get((column, row), "") for column in columns] for row in rows]


def numbers(axes):
    written = [text for text in axes.texts if not text.get_text().isalpha()]
    return as_seen(axes, {text.get_position(): text.get_text() for text in written})


def arrows(axes):
    found = {}
    for marks in axes.collections:
        if type(marks).__name__ == "PathCollection":
            vertices = marks.get_paths()[0].vertices
            tip = vertices[3] / np.hypot(*vertices[3])
            for cell in map(tuple, marks.get_offsets().tolist()):
                found[cell] = found.get(cell, "") + HEADINGS[tuple(tip.round())]
    return as_seen(axes, found)


def view(model):
    return view_of(model, points_of(EvaluatedPolicy.of(model, "optimal"), None), None, None)


def test_the_4x3_world_is_russell_and_norvigs(spec):
    values, policy = mdpc.plot(spec("world_4x3")).axes
    assert numbers(values) == [
        ["0.812", "0.868", "0.918", "1.000"],
        ["0.762", "", "0.660", "−1.000"],
        ["0.705", "0.655", "0.611", "0.388"],
    ]
    assert arrows(policy) == [["→", "→", "→", ""], ["↑", "", "↑", ""], ["↑", "←", "←", "←"]]


def test_the_gridworld_has_north_up_and_every_tie_of_figure_3_5(spec):
    values, policy = mdpc.plot(spec("gridworld")).axes
    assert numbers(values)[0] == ["22.0", "24.4", "22.0", "19.4", "17.5"]
    assert arrows(policy)[:2] == [["→", "↑↓→←", "←", "↑↓→←", "←"], ["↑→", "↑", "↑←", "←", "←"]]


@pytest.mark.parametrize(
    ("name", "x", "y", "panels", "moves"),
    [
        ("blackjack", "showing", "player", 2, 0),
        ("taxi", "col", "row", 20, 4),
        ("frozen_lake", "col", "row", 1, 4),
        ("inventory", "step", "stock", 1, 0),
        ("priority_queue", "waiting[1]", "waiting[0]", 1, 0),
    ],
)
def test_axes_panels_and_arrows_are_found_without_a_view(name, x, y, panels, moves):
    text = Path(__file__).parents[2].joinpath("specs", f"{name}.mdp").read_text(encoding="utf-8")
    found = view(mdpc.loads(text.partition("\nview {")[0]))
    assert (found.x.name, found.y.name, len(found.panels), len(found.directions)) == (
        x,
        y,
        panels,
        moves,
    )


def test_a_wind_does_not_bend_the_arrows():
    model = mdpc.loads("""
        discount 0.9
        var a: 0..6; var b: 0..6
        action go(k: 0..3) {
            a' = clamp(a + (k == 0) - (k == 1), 0, 6)
            b' = clamp(b + (k == 2) - (k == 3) + (2 <= a <= 4), 0, 6)
        }""")
    assert view(model).directions == {0: (0, 1), 1: (0, -1), 2: (1, 0), 3: (-1, 0)}


def test_eight_moves_in_a_wind_are_eight_arrows():
    model = mdpc.loads("""
        discount 0.9
        const wind = [0, 0, 0, 1, 1, 1, 2, 2, 1, 0]
        var row: 0..6; var col: 0..9
        action move(r: -1..1, c: -1..1) when r != 0 or c != 0 {
            row' = clamp(row + r - wind[col], 0, 6)
            col' = clamp(col + c, 0, 9)
        }""")
    moves = [(c, r) for r in (-1, 0, 1) for c in (-1, 0, 1)]
    assert view(model).directions == {a: move for a, move in enumerate(moves) if any(move)}


@pytest.mark.parametrize(("forth", "back", "moves"), [("keep", "replace", 0), ("right", "left", 2)])
def test_only_actions_named_as_moves_are_arrows_over_one_variable(forth, back, moves):
    model = mdpc.loads(f"""
        discount 0.9
        var wear: 0..3
        action {forth} {{ wear' = min(wear + 1, 3) }}
        action {back} {{ wear' = 0 }}""")
    assert len(view(model).directions) == moves


def test_a_state_has_a_value_only_at_the_steps_that_reach_it():
    model = mdpc.loads("horizon 3\nvar x: 0..1 = 0\naction flip { x' = 1 - x; reward 1 }")
    assert numbers(mdpc.plot(model, x="step", y="x").axes[0]) == [["", "2", ""], ["3", "", "1"]]


def test_no_legend_lies_on_a_plot(spec):
    traces = [mdpc.plot_trace(mdpc.solve(spec(n), trace=True)) for n in ("gambler", "world_4x3")]
    for figure in [*traces, mdpc.plot(spec("gambler")), mdpc.plot(spec("bandit"))]:
        figure.to_bytes("svg")
        legends = [axes.get_legend() for axes in figure.axes if axes.get_legend()]
        assert legends
        for legend in legends:
            assert not legend.get_window_extent().count_overlaps([a.bbox for a in figure.axes])


def test_one_variable_gives_lines(spec):
    values, stakes = mdpc.plot(spec("gambler")).axes
    value_at, stake_at = (dict(axes.lines[0].get_xydata()) for axes in (values, stakes))
    assert [value_at[25], value_at[50], value_at[75]] == pytest.approx([0.16, 0.4, 0.64])
    assert [stake_at[25], stake_at[50], stake_at[75]] == [25, 50, 25]


def test_no_variable_gives_a_bar_for_each_action(spec):
    best, others = mdpc.plot(spec("bandit")).axes[0].containers
    assert [*best.datavalues, *others.datavalues] == pytest.approx([0.6, 0.3, 0.5, 0.45])


def test_where_and_policy_choose_what_is_drawn(spec):
    figure = mdpc.plot(spec("blackjack"), "stick_on_20", where="not usable_ace")
    named = {text.get_text(): text.get_position()[1] for text in figure.axes[1].texts}
    assert named["stick"] > 7.5 > named["hit"]  # row 8 is a sum of 20
    assert "not usable_ace" in figure.get_suptitle()


def test_colours_admit_to_hiding_a_random_choice(spec):
    assert "likeliest" in mdpc.plot(spec("recycling_robot"), "idle").get_suptitle()
    assert "likeliest" not in mdpc.plot(spec("recycling_robot"), "reckless").get_suptitle()


def test_too_many_panels_are_held_and_said_to_be(spec):
    figure = mdpc.plot(spec("pig"), x="mine", y="theirs")
    assert "turn == 0" in figure.notes[0]
    assert "turn == 0" in figure.get_suptitle()


def test_infinite_values_are_marked(texts):
    model = mdpc.loads("""
        discount 1
        var x: 0..2 = 1; var y: 0..1
        action stay { reward x - 1 }
        action go(to: [0, 2]) when x == 1 { x' = to }""")
    assert numbers(mdpc.plot(model, x="x", y="y").axes[0]) == [["−∞", "∞", "∞"]] * 2
    assert {"−∞", "∞"} <= set(texts(mdpc.plot(model, x="x")))


@pytest.mark.parametrize(
    "name", ["world_4x3", "gambler", "blackjack", "student", "cliff_walking", "perishable"]
)
def test_no_label_overlaps_another(spec, name, monkeypatch):
    figure = mdpc.plot(spec(name))
    figure.to_bytes("svg")
    boxes, draw = [], Text.draw

    def record(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text():
            boxes.append(text.get_window_extent(renderer))

    monkeypatch.setattr(Text, "draw", record)
    figure.draw_without_rendering()
    assert len(boxes) > 10
    assert max(box.count_overlaps(boxes) for box in boxes) == 1


def test_names_stay_text(odd_text, names, texts):
    model = mdpc.loads(odd_text)
    shown = texts(mdpc.plot(model))
    assert all(shown.count(name) >= 2 for name in names)  # as a state and as an action
    assert set(texts(mdpc.plot_trace(mdpc.solve(model, trace=True)))) & set(names)


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("bandit", {"x": "arm"}, "no variable `arm`"),
        ("blackjack", {"x": "playr"}, "did you mean `player`"),
        ("blackjack", {"x": "player", "y": "player"}, "both axes"),
        ("blackjack", {"where": "player > 30"}, "no state to plot"),
    ],
)
def test_a_wrong_request_is_explained(spec, name, options, words):
    with pytest.raises(mdpc.SpecError, match=words):
        mdpc.plot(spec(name), **options)


def test_convergence_follows_the_geometric_series():
    model = mdpc.loads("discount 0.5\naction stay { reward 1 }")
    values, errors = mdpc.plot_trace(mdpc.solve(model, "value-iteration", trace=True)).axes
    assert values.lines[0].get_ydata()[:4] == pytest.approx([0, 1, 1.5, 1.75])
    assert errors.lines[1].get_ydata()[1:4] == pytest.approx([1, 0.5, 0.25])


FARM = """
discount 0.5
enum Weather = sunny, overcast_and_windy, thunderstorm
enum Crop = winter_wheat, sugar_beet, fallow
var weather: Weather
var crop: Crop
var moisture: [0.1, 0.25, 0.5, 0.9]
action plant(c: Crop) { crop' = c; reward 1e7 * moisture * (c != crop) }
"""


@pytest.mark.parametrize(("x", "y"), [("moisture", "weather"), ("weather", "crop")])
def test_long_names_do_not_collide(x, y):
    figure = mdpc.plot(mdpc.loads(FARM), x=x, y=y)
    figure.to_bytes("svg")
    texts = [
        text
        for axes in figure.axes
        for text in (axes.title, axes.xaxis.label, *axes.get_xticklabels(), *axes.get_yticklabels())
        if text.get_text() and not text.get_rotation()
    ]
    boxes = [text.get_window_extent() for text in texts]
    assert len(boxes) > 10
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_a_policy_may_be_an_array(spec):
    (line,) = mdpc.plot(spec("forest"), np.array([0, 1, 1])).axes[0].lines
    young = 0.81 / (1 - 0.09 - 0.729)  # it waits once, and then cuts
    assert line.get_ydata() == pytest.approx([young, 1 + 0.9 * young, 2 + 0.9 * young])


@pytest.mark.parametrize(
    ("variables", "actions", "stars"),
    [
        ("var x: 0..3 = 0", "action go(n: 0..1)", [(1, 0), (1, 1)]),
        ("var x: 0..3 = 0\nvar y: 0..1", "action go(n: 0..1) when y == 0 or n == 0", [(1, 0)]),
    ],
)
def test_a_constrained_policy_shows_where_it_draws(variables, actions, stars, texts):
    # Going pays only at x = 1, which an episode passes once.
    model = mdpc.loads(
        f"discount 1\n{variables}\nterminal when x == 3\nsubject to trips <= 0.25\n"
        f"{actions} {{ x' = x + 1; count n as trips; reward n * (x == 1) }}"
    )
    figure = mdpc.plot(model, x="x", y="y" if "y" in variables else None)
    marks = [line for axes in figure.axes for line in axes.lines if line.get_marker() == "*"]
    assert [tuple(xy) for line in marks for xy in line.get_xydata().round().tolist()] == stars
    going = 0.5 if "y" in variables else 0.25
    assert f"draws go(0) {1 - going}, go(1) {going}" in texts(figure)
    assert "not shown" in " ".join(texts(mdpc.plot(model, where="x != 1")))
