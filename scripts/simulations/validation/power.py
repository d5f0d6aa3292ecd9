"""Power at a family-wise error of 5%."""

import numpy as np
import pandas as pd

import capreg
from scripts.simulations.validation.reporting import COLOURS, panels, print_table, save

N_REGIONS = 20
TABLE = pd.DataFrame({"x": np.tile([-0.5, 0.5], 50)})
X, REGIONS = TABLE["x"].to_numpy(), np.eye(N_REGIONS)
RUN = {"n_permutations": 99, "n_jobs": 1}


def network(first, last, strength=1.0):
    return strength * REGIONS[first:last].sum(axis=0)


# Every setting has these, and each region's own noise. Neighbouring networks share regions.
BACKGROUND = [network(0, 8), network(5, 13), network(10, 16)]


def overlapping(size):
    """The groups differ by `size` in the log variance of a network that overlaps the others."""
    return [network(3, 15, 0.6), *BACKGROUND, *REGIONS], [size * X]


def separate(size):
    """The same for a network with regions of its own, which is therefore a principal axis."""
    return [network(16, 20, 0.6), *BACKGROUND, *REGIONS], [size * X]


def edge(size):
    """The groups differ by `size` in the correlation of two regions' noise, and in nothing else."""
    pair = (REGIONS[-2] + np.outer([1, -1], REGIONS[-1])) / np.sqrt(2)
    return [*pair, *BACKGROUND, *REGIONS[:-2]], [np.log1p(size * X), np.log1p(-size * X)]


SETTINGS = {
    "A network that overlaps others": (overlapping, [0, 0.15, 0.3, 0.45, 0.6]),
    "A network that is a principal axis": (separate, [0, 0.1, 0.2, 0.3, 0.4]),
    "A single edge": (edge, [0, 0.06, 0.12, 0.18, 0.24]),
}


def p_values(maps, effects, seed):
    study = capreg.simulate(
        n_samples=100, effects=effects, table=TABLE, mixing=np.transpose(maps), seed=seed
    )
    given, options = (study.cohort, TABLE, "x"), RUN | {"seed": seed}
    return {
        "CAP": capreg.fit(*given, n_components=1, **options).test()["p_value"].iloc[0],
        "Edgewise": capreg.baselines.edgewise(*given, **options).effects["p_fwe"].min(),
        "PCA": capreg.baselines.pca(*given, **options).effects["p_fwe"].min(),
    }


def main(options):
    runs, rows = options.runs or 150, []
    figure, axes = panels(len(SETTINGS), width=3.3, sharey=True)
    for ax, (name, (setting, sizes)) in zip(axes, SETTINGS.items(), strict=True):
        found = [
            (pd.DataFrame(p_values(*setting(size), seed) for seed in range(runs)) <= 0.05).mean()
            for size in sizes
        ]
        for method, curve in pd.DataFrame(found).items():
            ax.plot(sizes, curve, "o-", color=COLOURS[method], label=method)
        for size, shares in zip(sizes, found, strict=True):
            rows.append({"Effect": name, "Size": size} | shares.map("{:.1%}".format).to_dict())
        ax.axhline(0.05, color="k", linestyle=":", linewidth=1)
        scale = "correlation" if setting is edge else "log variance"
        ax.set(xlabel=f"Group difference in {scale}", xticks=sizes)
        ax.set_title(name, fontsize="medium")
    axes[0].set(ylabel="Share of runs with p ≤ 0.05", ylim=(0, 1.03))
    axes[0].legend(frameon=False)
    save(figure, options, "power")
    print(f"{runs} runs at each point, {RUN['n_permutations']} permutations\n")
    print_table(rows)
