"""Figures of the experiments, and the confusion matrix."""

from itertools import cycle
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from neurocae.cohort.columns import heading_of
from neurocae.cohort.tasks import Task
from neurocae.report.formatting import METRIC_NAMES, model_colour
from neurocae.report.style import LINES, literal, new_plot


def experiment_metric(task: Task) -> str:
    """Name the metric that the experiments plot: the papers' accuracy, or a regression's MAE."""
    return task.metric if task.is_regression else "accuracy"


def method_figure(table: pd.DataFrame, task: Task, *, simulated: bool) -> Figure:
    """Plot each method's metric and confidence interval, with a colour for each network."""
    metric = experiment_metric(task)
    methods, networks = pd.Index(table["method"].unique()), table.groupby("model", sort=False)
    size = 6.4, 1.3 + len(methods) * (0.25 + 0.1 * len(networks))
    figure, axes = new_plot(f"{METRIC_NAMES[metric]} (95% CI)", "", simulated=simulated, size=size)
    for number, (model, rows) in enumerate(networks):
        colour = model_colour(model)
        positions = methods.get_indexer(rows["method"]) + 0.7 * (
            (number + 0.5) / len(networks) - 0.5
        )
        axes.hlines(positions, rows[f"{metric}_low"], rows[f"{metric}_high"], color=colour)
        axes.plot(rows[metric], positions, "o", color=colour, label=model)
    axes.set_yticks(range(len(methods)), methods)
    axes.set_ylim(len(methods) - 0.5, -0.5)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def sweep_figure(table: pd.DataFrame, task: Task, *, simulated: bool) -> Figure:
    """Plot the metric against the strength of the L1 and L2 penalties."""
    metric = experiment_metric(task)
    names = "Penalty coefficient", METRIC_NAMES[metric]
    figure, axes = new_plot(*names, simulated=simulated, size=(6.4, 3.6))
    for model, network in table.groupby("model", sort=False):
        colour, methods = model_colour(model), network.groupby("method", sort=False)
        for (method, rows), line, marker in zip(methods, LINES, "o^x", strict=False):
            points, label = (rows["penalty"], rows[metric]), f"{model}, {method}"
            axes.plot(*points, marker + line, color=colour, fillstyle="none", label=label)
    axes.set_xscale("log")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def label_curve_figure(table: pd.DataFrame, task: Task, *, simulated: bool) -> Figure:
    """Plot AUC or MAE against the number of labelled subjects, with and without pretraining."""
    names = "Labelled training subjects", f"{METRIC_NAMES[task.metric]} (95% CI)"
    figure, axes = new_plot(*names, simulated=simulated, size=(6.4, 3.6))
    for model, rows in table.groupby("model", sort=False):
        colour = model_colour(model)
        for start, line in (("pretrained", "o-"), ("scratch", "^--")):
            if start in rows and rows[start].notna().any():
                label = f"{model}, {start}"
                axes.plot(rows["labels"], rows[start], line, color=colour, label=label)
                limits = rows[f"{start}_low"], rows[f"{start}_high"]
                axes.fill_between(rows["labels"], *limits, color=colour, alpha=0.1, linewidth=0)
    axes.set_xscale("log")
    axes.minorticks_off()
    axes.set_xticks(counts := table["labels"].unique(), map(str, counts))
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def source_figure(folds: pd.DataFrame, source: Task, target: Task, *, simulated: bool) -> Figure:
    """Plot each fold's metric after transfer against that on the source task."""
    x, y = experiment_metric(source), experiment_metric(target)
    names = (
        f"{METRIC_NAMES[x]} on the source task, {source.title}",
        f"{METRIC_NAMES[y]} after transfer, {target.title}",
    )
    figure, axes = new_plot(*names, simulated=simulated, size=(6.4, 3.9))
    networks = folds.groupby("model", sort=False)
    for (model, rows), marker in zip(networks, cycle("os^Dv")):
        points, colour = (rows[f"source_{x}"], rows[f"target_{y}"]), model_colour(model)
        axes.plot(*points, linestyle="", marker=marker, color=colour, alpha=0.6, label=model)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def confusion_figure(counts: np.ndarray, task: Task, model: str, *, simulated: bool) -> Figure:
    """Draw a confusion matrix, shaded by the fraction of each true class."""
    classes, scale = task.classes, max(1, len(task.classes) / 5)
    names = (
        "Predicted",
        "Diagnosis" if task.column == "diagnosis" else f"True {heading_of(task.column)}",
    )
    figure, axes = new_plot(*names, simulated=simulated, size=(3.9 * scale, 3.6 * scale))
    fractions = counts / counts.sum(axis=1, keepdims=True)
    shades = LinearSegmentedColormap.from_list(model, ["#f6f8fa", model_colour(model)])
    axes.pcolormesh(fractions, cmap=shades, vmin=0, vmax=1, edgecolors="white", linewidth=2)
    for (row, column), count in np.ndenumerate(counts):
        fraction, place = fractions[row, column], (column + 0.5, row + 0.5)
        colour = "white" if fraction > 0.75 else "black"
        axes.text(*place, f"{round(count, 1):g}", ha="center", va="bottom", color=colour, size=14)
        axes.text(
            *place, f"\n{fraction:.0%}", ha="center", va="center", color=colour, linespacing=2
        )
    middles = np.arange(len(classes)) + 0.5
    labels = [literal(fill(name, 16)) for name in task.classes]
    crowded = max(map(len, classes)) * len(classes) > 30 * scale
    axes.set_xticks(
        middles, labels, rotation=40 if crowded else 0, ha="right" if crowded else "center"
    )
    axes.set_yticks(middles, labels)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.invert_yaxis()
    return figure
