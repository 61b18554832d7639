"""ROC, learning and reliability curves."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.stats import binomtest
from sklearn.metrics import roc_curve

from neurocae.report.style import COLOURS, LINES, new_plot

_FALSE_ALARMS = np.linspace(0, 1, 201)


def roc_figure(
    predictions: pd.DataFrame, classes: Sequence[str], metrics: dict[str, Any], *, simulated: bool
) -> Figure:
    """Curves are averaged as the AUC is: over folds and, with three classes, over classes."""
    figure, axes = new_plot("False positive rate", "True positive rate", simulated=simulated)
    axes.plot([0, 1], [0, 1], color="#bbbbbb", linewidth=1, linestyle=":")
    cv = predictions[predictions["split"] == "cv"]
    models = cv.groupby("model", sort=False)
    for (model, rows), colour, line in zip(models, cycle(COLOURS), cycle(LINES)):
        curves = [
            roc_curve(fold["label"] == name, fold[f"p_{name}"].astype(float))[:2]
            for _, fold in rows.groupby(["repeat", "fold"])
            for name in (classes[:1] if len(classes) == 2 else classes)
        ]
        mean = np.mean([np.interp(_FALSE_ALARMS, *curve) for curve in curves], axis=0)
        label = f"{model} (AUC {metrics[model]['cv']['auc']['value']:.2f})"
        axes.plot(
            [0, *_FALSE_ALARMS], [0, *mean], color=colour, linestyle=line, linewidth=2, label=label
        )
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    axes.legend(loc="lower right", frameon=False, fontsize="small")
    return figure


def learning_figure(folds: Sequence[Sequence[dict[str, float]]], *, simulated: bool) -> Figure:
    figure, axes = new_plot("Epoch", "Training cross-entropy", simulated=simulated)
    for number, (history, colour) in enumerate(zip(folds, cycle(COLOURS))):
        values = [epoch["cross_entropy"] for epoch in history]
        axes.plot(range(1, len(values) + 1), values, ".-", color=colour, label=f"fold {number}")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_ylim(bottom=0)
    axes.legend(frameon=False)
    return figure


def reliability_figure(holdout: pd.DataFrame, classes: Sequence[str], *, simulated: bool) -> Figure:
    """Groups hold equal numbers of subjects: a hold-out is too small to fill fixed bins."""
    figure, axes = new_plot("Predicted probability", "Observed share", simulated=simulated)
    axes.plot([0, 1], [0, 1], color="#bbbbbb", linewidth=1, linestyle=":")
    groups = min(len(holdout), int(np.clip(len(holdout) // 10, 3, 10)))
    for name, colour in zip(classes[:1] if len(classes) == 2 else classes, COLOURS, strict=False):
        predicted, hit = holdout[f"p_{name}"].to_numpy(float), (holdout["label"] == name).to_numpy()
        parts = np.array_split(np.argsort(predicted, kind="stable"), groups)
        x, y = ([values[part].mean() for part in parts] for values in (predicted, hit))
        limits = [binomtest(hit[p].sum(), len(p)).proportion_ci(method="wilson") for p in parts]
        axes.vlines(x, *zip(*limits, strict=True), color=colour, alpha=0.4)
        axes.plot(x, y, "o-", color=colour, label=name)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    axes.legend(loc="upper left", frameon=False)
    return figure
