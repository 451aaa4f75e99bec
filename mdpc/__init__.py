"""A compiler for Markov decision processes.

The public names are imported on first use, so a command pays only for the parts that it runs.
"""

import sys
from importlib import import_module
from typing import Any

_HOMES = {
    "Diagnostic": "diagnostics",
    "SpecError": "diagnostics",
    "Matrices": "matrices",
    "Model": "model",
    "Environment": "gym.environment",
    "load": "loading",
    "loads": "loading",
    "format": "language.syntax.formatter",
    "check": "analysis.checking",
    "solve": "analysis.solving",
    "Solution": "analysis.solution",
    "GridSolution": "analysis.real.solution",
    "evaluate": "analysis.evaluation",
    "Evaluation": "analysis.evaluation",
    "frontier": "analysis.frontier",
    "Frontier": "analysis.frontier",
    "plot_frontier": "drawing.frontier",
    "explain": "analysis.explanation",
    "rule": "analysis.rules.search",
    "occupancy": "analysis.occupancy",
    "risk": "learning.risk",
    "simulate": "learning.simulation",
    "Simulation": "learning.simulation",
    "learn": "learning.training",
    "Run": "learning.results",
    "compare": "learning.training",
    "Comparison": "learning.training",
    "plot_estimates": "drawing.estimates",
    "plot_learning": "drawing.learning_curves",
    "render": "drawing.diagrams",
    "plot": "drawing.plots",
    "plot_trace": "drawing.convergence",
    "plot_distribution": "drawing.distributions",
    "play": "drawing.views.episodes",
    "Viewer": "drawing.views.viewer",
    "animate": "drawing.plots.progress",
    "display": "integrations.notebook",
    "load_ipython_extension": "integrations.notebook",
    "import_model": "formats.importing",
    "export": "formats.exporting",
    "from_arrays": "formats.arrays",
    "to_quantecon": "formats.exporting",
    "to_mdptoolbox": "formats.exporting",
    "sweep": "experiments.sweeps",
    "Sweep": "experiments.sweeps",
    "Sensitivity": "experiments.sampling",
}

__all__ = list(_HOMES)

# `gymnasium.make("mdpc:Spec-v0")` imports this package, and expects that to register the name.
if "gymnasium" in sys.modules:
    import_module("mdpc.gym")


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mdpc' has no attribute {name!r}")
    return getattr(import_module(f"mdpc.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
