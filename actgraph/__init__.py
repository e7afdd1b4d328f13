"""Explain TG-CNN models from their Keras weight files, without TensorFlow.

Names are imported on first use, so ``import actgraph`` loads nothing heavy.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

_MODULES = {
    "activations": ("max_activations", "window_sums"),
    "cohort": ("AnyCohort", "Cohort"),
    "cohort_view": ("pathways", "transitions"),
    "demo": ("run_demo",),
    "errors": (
        "ActgraphError",
        "ActgraphWarning",
        "InputError",
        "MissingDependency",
        "OutputError",
    ),
    "evaluation": ("evaluate",),
    "explanation": ("explain", "explain_cohort", "explain_many"),
    "figures.figure": ("Figure",),
    "figures.filter": ("draw_filter",),
    "folder": ("save_graphs",),
    "graph": ("ActivationGraph",),
    "model": ("Model",),
    "one_call": ("edge_activated_graph",),
    "prediction": ("Prediction", "WhatIf", "predict", "what_if"),
    "ranking": ("Ranking", "rank_filters"),
    "readers.code_table": ("read_codes",),
    "readers.cohorts": ("open_cohort", "read_edges", "read_events"),
    "readers.study": ("open_study",),
    "readers.weights": ("inspect_model", "load_model"),
    "report.builder": ("Report", "build_report"),
    "simulation": ("simulate",),
    "table": ("Table",),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

if TYPE_CHECKING:
    from actgraph.activations import max_activations as max_activations
    from actgraph.activations import window_sums as window_sums
    from actgraph.cohort import AnyCohort as AnyCohort
    from actgraph.cohort import Cohort as Cohort
    from actgraph.cohort_view import pathways as pathways
    from actgraph.cohort_view import transitions as transitions
    from actgraph.demo import run_demo as run_demo
    from actgraph.errors import ActgraphError as ActgraphError
    from actgraph.errors import ActgraphWarning as ActgraphWarning
    from actgraph.errors import InputError as InputError
    from actgraph.errors import MissingDependency as MissingDependency
    from actgraph.errors import OutputError as OutputError
    from actgraph.evaluation import evaluate as evaluate
    from actgraph.explanation import explain as explain
    from actgraph.explanation import explain_cohort as explain_cohort
    from actgraph.explanation import explain_many as explain_many
    from actgraph.figures.figure import Figure as Figure
    from actgraph.figures.filter import draw_filter as draw_filter
    from actgraph.folder import save_graphs as save_graphs
    from actgraph.graph import ActivationGraph as ActivationGraph
    from actgraph.model import Model as Model
    from actgraph.one_call import edge_activated_graph as edge_activated_graph
    from actgraph.prediction import Prediction as Prediction
    from actgraph.prediction import WhatIf as WhatIf
    from actgraph.prediction import predict as predict
    from actgraph.prediction import what_if as what_if
    from actgraph.ranking import Ranking as Ranking
    from actgraph.ranking import rank_filters as rank_filters
    from actgraph.readers.code_table import read_codes as read_codes
    from actgraph.readers.cohorts import open_cohort as open_cohort
    from actgraph.readers.cohorts import read_edges as read_edges
    from actgraph.readers.cohorts import read_events as read_events
    from actgraph.readers.study import open_study as open_study
    from actgraph.readers.weights import inspect_model as inspect_model
    from actgraph.readers.weights import load_model as load_model
    from actgraph.report.builder import Report as Report
    from actgraph.report.builder import build_report as build_report
    from actgraph.simulation import simulate as simulate
    from actgraph.table import Table as Table
else:
    __all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'actgraph' has no attribute {name!r}")
    return getattr(importlib.import_module(f"actgraph.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(_HOMES)
