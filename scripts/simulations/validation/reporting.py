"""Markdown tables and figures in one style."""

from matplotlib.figure import Figure

COLOURS = {"CAP": "#0072B2", "CAP-C": "#56B4E9", "PCA": "#D55E00", "Edgewise": "#009E73"}


def print_table(rows):
    """Print dicts that have the same keys."""
    for cells in (rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)):
        print("|", " | ".join(map(str, cells)), "|")
    print(flush=True)


def panels(count, width=3.6, height=3.2, **options):
    """A figure with a row of axes."""
    figure = Figure(figsize=(count * width, height), layout="constrained")
    axes = figure.subplots(1, count, squeeze=False, **options)[0]
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def save(figure, options, name):
    options.images.mkdir(parents=True, exist_ok=True)
    figure.savefig(options.images / f"{name}.png", dpi=110)
