"""The style of all figures, and reproducible SVG output."""

from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

LINES = ("-", "--", ":", "-.")
GUIDE = "#b8c0c8"
"""The colour of a reference line, such as chance or perfect calibration."""

# Otherwise the element IDs in an SVG are random, and equal runs would give unequal files.
matplotlib.rcParams["svg.hashsalt"] = "neurocae"


def new_figure(width: float, height: float, *, simulated: bool, dark: bool = False) -> Figure:
    """Make a figure, sized in inches, with a label if the data are simulated."""
    figure = Figure((width, height), layout="constrained", facecolor="black" if dark else "white")
    if simulated:
        # In the picture itself, so that the label travels with it.
        figure.suptitle("Simulated data", x=0.99, ha="right", fontsize=9, color="#c77700")
    return figure


def literal(text: str) -> str:
    """Keep matplotlib from reading the user's text, such as a class, as mathematics."""
    return text.replace("$", r"\$")


def new_plot(
    x: str, y: str, *, simulated: bool, size: tuple[float, float] = (3.9, 3.6)
) -> tuple[Figure, Axes]:
    """Make a figure with one set of axes, labelled `x` and `y`."""
    figure = new_figure(*size, simulated=simulated)
    axes = figure.add_subplot(xlabel=literal(x), ylabel=literal(y))
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def add_model_legend(figure: Figure, axes: Axes) -> None:
    """Put the legend in the lower right corner, or below the axes if it would hide the curves."""
    labels = axes.get_legend_handles_labels()[1]
    if len(labels) <= 4 and max(map(len, labels)) <= 22:
        axes.legend(loc="lower right", edgecolor="none", fontsize="small")
    else:
        figure.set_figheight(figure.get_figheight() + 0.17 * len(labels))
        figure.legend(loc="outside lower center", frameon=False, fontsize="small")


def save_svg(figure: Figure, path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, metadata={"Date": None})
    return path
