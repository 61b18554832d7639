"""A regression's figures: predicted against true values, residuals, and the models' errors."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from neurocae.cohort.columns import heading_of
from neurocae.cohort.splits import HOLDOUT
from neurocae.cohort.tasks import Task
from neurocae.report.formatting import model_colour, model_title, number
from neurocae.report.style import GUIDE, LINES, add_model_legend, new_plot

_INK = "#1d2329"
_FRACTIONS = np.linspace(0, 1, 201)


def predicted_figure(cases: pd.DataFrame, task: Task, model: str, *, simulated: bool) -> Figure:
    """Plot each subject's prediction against their true value, on equal axes."""
    name = heading_of(task.column)
    figure, axes = new_plot(f"True {name}", f"Predicted {name}", simulated=simulated)
    values = cases[["label", "prediction"]].to_numpy(float)
    ends = [values.min(), values.max()]
    axes.plot(ends, ends, color=GUIDE, linewidth=1)
    _points(axes, cases, cases["prediction"], model)
    if (cases["split"] == HOLDOUT).any():
        figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize="small")
    return figure


def residual_figure(cases: pd.DataFrame, task: Task, model: str, *, simulated: bool) -> Figure:
    """Plot each subject's error against their true value, with a least-squares line."""
    names = f"True {heading_of(task.column)}", "Predicted − true"
    figure, axes = new_plot(*names, simulated=simulated)
    true, residuals = cases["label"], cases["prediction"] - cases["label"]
    axes.axhline(0, color=GUIDE, linewidth=1)
    _points(axes, cases, residuals, model)
    if true.nunique() > 1:
        slope, ends = residuals.cov(true) / true.var(), np.array([true.min(), true.max()])
        heights = residuals.mean() + slope * (ends - true.mean())
        line = axes.plot(ends, heights, "--", color=_INK, label=f"Slope {number(slope)}")
        figure.legend(handles=line, loc="outside lower center", frameon=False, fontsize="small")
    return figure


def errors_figure(
    predictions: pd.DataFrame, task: Task, maes: Mapping[str, str], *, simulated: bool
) -> Figure:
    """Plot each model's distribution of absolute errors on a split, in the order of `maes`."""
    figure, axes = new_plot("Absolute error", "Fraction of subjects within it", simulated=simulated)
    for model, line in zip(maes, cycle(LINES)):
        rows = predictions[predictions["model"] == model]
        errors = np.quantile((rows["prediction"] - rows["label"]).abs(), _FRACTIONS)
        label = f"{model_title(model, task)}, {maes[model]}"
        axes.plot(errors, _FRACTIONS, line, color=model_colour(model), linewidth=1.8, label=label)
    axes.set_xlim(left=0)
    add_model_legend(figure, axes)
    return figure


def _points(axes: Axes, cases: pd.DataFrame, heights: pd.Series, model: str) -> None:
    size, held_out = float(np.clip(60 / len(cases) ** 0.5, 2, 5)), cases["split"] == HOLDOUT
    kinds = [
        (~held_out, "o", model_colour(model), "Out of fold"),
        (held_out, "^", _INK, "Hold-out"),
    ]
    for chosen, marker, colour, label in kinds:
        points = cases["label"][chosen], heights[chosen]
        axes.plot(*points, marker, color=colour, markersize=size, mew=0, alpha=0.6, label=label)
