"""Figures of the experiments, and the confusion matrix."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from neurocae.report.formatting import model_colour
from neurocae.report.style import LINES, new_plot


def method_figure(table: pd.DataFrame, *, simulated: bool) -> Figure:
    """Plot each method's accuracy and confidence interval, with a colour for each network."""
    methods, networks = pd.Index(table["method"].unique()), table.groupby("model", sort=False)
    size = 6.4, 1.3 + len(methods) * (0.25 + 0.1 * len(networks))
    figure, axes = new_plot("Accuracy (95% CI)", "", simulated=simulated, size=size)
    for number, (model, rows) in enumerate(networks):
        colour = model_colour(model)
        positions = methods.get_indexer(rows["method"]) + 0.7 * (
            (number + 0.5) / len(networks) - 0.5
        )
        axes.hlines(positions, rows["accuracy_low"], rows["accuracy_high"], color=colour)
        axes.plot(rows["accuracy"], positions, "o", color=colour, label=model)
    axes.set_yticks(range(len(methods)), methods)
    axes.set_ylim(len(methods) - 0.5, -0.5)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def sweep_figure(table: pd.DataFrame, *, simulated: bool) -> Figure:
    """Plot accuracy against the strength of the L1 and L2 penalties."""
    figure, axes = new_plot("Penalty coefficient", "Accuracy", simulated=simulated, size=(6.4, 3.6))
    for model, network in table.groupby("model", sort=False):
        colour, methods = model_colour(model), network.groupby("method", sort=False)
        for (method, rows), line, marker in zip(methods, LINES, "o^x", strict=False):
            points, label = (rows["penalty"], rows["accuracy"]), f"{model}, {method}"
            axes.plot(*points, marker + line, color=colour, fillstyle="none", label=label)
    axes.set_xscale("log")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def label_curve_figure(table: pd.DataFrame, *, simulated: bool) -> Figure:
    """Plot AUC against the number of labelled subjects, with and without pretraining."""
    names = "Labelled training subjects", "AUC (95% CI)"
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


def source_figure(folds: pd.DataFrame, source: str, target: str, *, simulated: bool) -> Figure:
    """Plot each fold's accuracy after transfer against its accuracy on the source task."""
    names = f"Accuracy on the source task, {source}", f"Accuracy after transfer, {target}"
    figure, axes = new_plot(*names, simulated=simulated, size=(6.4, 3.9))
    networks = folds.groupby("model", sort=False)
    for (model, rows), marker in zip(networks, cycle("os^Dv")):
        points, colour = (rows["source_accuracy"], rows["target_accuracy"]), model_colour(model)
        axes.plot(*points, linestyle="", marker=marker, color=colour, alpha=0.6, label=model)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def confusion_figure(
    counts: np.ndarray, classes: Sequence[str], model: str, *, simulated: bool
) -> Figure:
    """Draw a confusion matrix, shaded by the fraction of each true class."""
    figure, axes = new_plot("Predicted", "Diagnosis", simulated=simulated)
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
    axes.set_xticks(middles, classes)
    axes.set_yticks(middles, classes)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.invert_yaxis()
    return figure
