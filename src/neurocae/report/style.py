"""What all figures share."""

import matplotlib
from matplotlib.figure import Figure

COLOURS = ("#1f5fa8", "#d1691e", "#2e8b57", "#8e44ad", "#777777", "#b03a48", "#17a2b8")

# Otherwise the element IDs in an SVG are random, and equal runs would give unequal files.
matplotlib.rcParams["svg.hashsalt"] = "neurocae"


def new_figure(width: float, height: float, *, simulated: bool, dark: bool = False) -> Figure:
    figure = Figure((width, height), layout="constrained", facecolor="black" if dark else "white")
    if simulated:
        # In the picture itself, so that the label travels with it.
        figure.suptitle("Simulated data", x=0.99, ha="right", fontsize=9, color="#c77700")
    return figure
