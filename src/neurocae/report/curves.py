"""ROC, learning and reliability curves."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.stats import binomtest
from sklearn.metrics import roc_curve

from neurocae.cohort.tasks import Task
from neurocae.report.formatting import class_name, model_colour, model_title
from neurocae.report.style import GUIDE, LINES, add_model_legend, literal, new_plot
from neurocae.training.objectives import CROSS_ENTROPY, MONITORED, SQUARED_ERROR

_FALSE_POSITIVE_RATES = np.linspace(0, 1, 201)
_OUTER_FOLD = "#1d2329"
_LOSSES = {
    CROSS_ENTROPY: "Cross-entropy",
    SQUARED_ERROR: "Standardised squared error",
    "loss": "Reconstruction loss",
}


def roc_figure(
    predictions: pd.DataFrame, task: Task, aucs: Mapping[str, float], *, simulated: bool
) -> Figure:
    """Plot one split's ROC curves in the order of `aucs`, averaged over folds and classes."""
    figure, axes = _unit_square("False positive rate", "True positive rate", simulated=simulated)
    for model, line in zip(aucs, cycle(LINES)):
        rows = predictions[predictions["model"] == model]
        curves = [
            roc_curve(fold["label"] == name, fold[f"p_{name}"].astype(float))[:2]
            for _, fold in rows.groupby(["repeat", "fold"])
            for name in _positives(task.classes)
        ]
        mean = np.mean([np.interp(_FALSE_POSITIVE_RATES, *curve) for curve in curves], axis=0)
        label = f"{model_title(model, task)}, {aucs[model]:.2f}"
        points = [0, *_FALSE_POSITIVE_RATES], [0, *mean]
        axes.plot(*points, line, color=model_colour(model), linewidth=1.8, label=label)
    add_model_legend(figure, axes)
    return figure


def learning_figure(
    folds: Sequence[Sequence[dict[str, float]]], network: str, title: str, *, simulated: bool
) -> Figure:
    """Plot the loss by epoch: a thin line for each fold, and their mean while all of them run."""
    measure = next(name for name in _LOSSES if name in folds[0][0])
    figure, axes = new_plot("Epoch", _LOSSES[measure], simulated=simulated, size=(3.6, 3.1))
    epochs = np.arange(1, max(map(len, folds)) + 1)
    marker = "o" if len(epochs) <= 5 else ""
    curves = {
        measure: ("Training scans", "-", model_colour(network)),
        MONITORED + measure: ("Outer fold, for monitoring only", "--", _OUTER_FOLD),
    }
    for key, (label, line, colour) in curves.items():
        if key in folds[0][0]:
            losses = pd.concat([pd.DataFrame(run)[key] for run in folds], axis=1).to_numpy()
            draw = partial(axes.plot, epochs, marker=marker, color=colour, linestyle=line)
            draw(losses, markersize=2, linewidth=1, alpha=0.3)
            draw(losses.mean(axis=1), markersize=4, linewidth=2, label=label)
    figure.legend(loc="outside lower center", frameon=False, fontsize="small")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    axes.set_title(literal(title), loc="left", fontsize="medium")
    if measure != "loss":
        axes.set_ylim(bottom=0)
    return figure


def reliability_figure(cases: pd.DataFrame, task: Task, model: str, *, simulated: bool) -> Figure:
    """Draw a reliability diagram in quantile bins, as a hold-out cannot fill fixed ones."""
    classes = task.classes
    of_class = f" of {class_name(classes[0], task)}" if len(classes) == 2 else ""
    names = f"Predicted probability{of_class}", f"Observed fraction{of_class}"
    figure, axes = _unit_square(*names, simulated=simulated)
    n_bins = min(len(cases), int(np.clip(len(cases) // 20, 3, 10)))
    styles, lines = ("o-", "s--", "^:"), []
    # Beyond three classes, the styles alone would not tell them apart.
    colours = [model_colour(model)] if len(classes) <= len(styles) else [f"C{n}" for n in range(10)]
    for name, style, colour in zip(_positives(classes), cycle(styles), cycle(colours)):
        predicted, hit = cases[f"p_{name}"].to_numpy(float), (cases["label"] == name).to_numpy()
        bins = np.array_split(np.argsort(predicted, kind="stable"), n_bins)
        x, y = ([values[members].mean() for members in bins] for values in (predicted, hit))
        limits = [binomtest(hit[p].sum(), len(p)).proportion_ci(method="wilson") for p in bins]
        axes.vlines(x, *zip(*limits, strict=True), color=colour, alpha=0.3)
        face = colour if name == classes[0] else "white"
        lines += axes.plot(x, y, style, color=colour, markerfacecolor=face)
    labels = list(map(literal, classes))
    if len(classes) > len(styles):
        figure.set_figheight(figure.get_figheight() + 0.06 * len(classes))
        figure.legend(
            lines, labels, loc="outside lower center", ncols=3, frameon=False, fontsize="small"
        )
    elif len(classes) > 2:
        axes.legend(lines, labels, loc="upper left", edgecolor="none", fontsize="small")
    return figure


def _unit_square(x: str, y: str, *, simulated: bool) -> tuple[Figure, Axes]:
    figure, axes = new_plot(x, y, simulated=simulated)
    axes.plot([0, 1], [0, 1], color=GUIDE, linewidth=1)
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    return figure, axes


def _positives(classes: Sequence[str]) -> Sequence[str]:
    return classes[:1] if len(classes) == 2 else classes
