"""Two regions: the direction of largest variance, and the one that depends on x."""

import numpy as np
import pandas as pd

import capreg
from scripts.simulations.validation.reporting import COLOURS, panels, print_table, save

TURN = np.radians(30)
MAPS = np.array([[np.cos(TURN), -np.sin(TURN)], [np.sin(TURN), np.cos(TURN)]]) * [2.5, 0.8]


def main(options):
    table = pd.DataFrame({"x": np.linspace(-1, 1, 60)})
    study = capreg.simulate(effects=["0 * x", "x"], table=table, scatter=0.1, mixing=MAPS)
    cap = capreg.fit(study.cohort, table, "x")
    pca = capreg.baselines.pca(study.cohort, table, "x")
    found = {
        "PCA": (pca.directions["PC1"], pca.scores["PC1"], pca.effects.iloc[0]),
        "CAP": (cap.directions["C1"], cap.scores["C1"], cap.effects().iloc[0]),
    }

    figure, (plane, trend) = panels(2, width=4)
    angles = np.linspace(0, 2 * np.pi, 100)
    circle = np.array([np.cos(angles), np.sin(angles)])
    for x, covariance in zip(table["x"][::3], study.cohort.covariances[::3], strict=True):
        plane.plot(*np.linalg.cholesky(covariance) @ circle, color=str(0.45 - 0.4 * x), lw=0.7)
    rows = []
    for name, (direction, scores, effect) in found.items():
        colour, tip = COLOURS[name], direction.to_numpy() * (3.3 if name == "PCA" else 2.2)
        plane.arrow(0, 0, *tip, color=colour, width=0.04, length_includes_head=True, zorder=3)
        plane.text(*(tip + np.array([0, 0.15])), name, color=colour, ha="center")
        trend.plot(table["x"], scores, ".", color=colour, label=name)
        rows.append(
            {
                "First component": name,
                "Angle": f"{np.degrees(np.arctan2(tip[1], tip[0])) % 180:.1f}°",
                "Slope": f"{effect.estimate:.2f} ({effect.ci_low:.2f} to {effect.ci_high:.2f})",
            }
        )
    plane.set(
        aspect="equal", xlabel="Region 1", ylabel="Region 2", xlim=(-3.3, 3.3), ylim=(-2.2, 2.6)
    )
    plane.set_title("Subjects' covariances; darker is larger x", fontsize="medium")
    trend.set(xlabel="x", ylabel="Log variance along the direction")
    trend.legend(frameon=False, loc="lower right")
    save(figure, options, "two-regions")
    print_table(rows)
