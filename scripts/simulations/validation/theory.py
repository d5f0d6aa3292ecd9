"""The asymptotic theory, checked numerically."""

import numpy as np

import capreg
from capreg.solver.regressors import Regressors
from scripts.simulations.validation import published
from scripts.simulations.validation.reporting import COLOURS, panels, print_table, save

SIZES = np.array([25, 50, 100, 200, 400])  # of both n and T


def known_direction(runs, n=100, length=100):
    """With γ known, each subject's variance along it is a scaled chi-square."""
    rng = np.random.default_rng(3)
    design = np.column_stack([np.ones(n), rng.integers(2, size=n), rng.normal(1, 1, n)])
    beta = np.array([4, -1, 0.5])
    variances = np.exp(design @ beta) * rng.chisquare(length, (runs, n)) / length
    estimates = Regressors(design[:, 1:], design[:, :0], np.full(n, 1 / n)).coefficients(variances)
    observed = np.cov(np.sqrt(n * length) * (estimates[0] - beta).T)
    expected = 2 * np.linalg.inv(design.T @ design / n)
    print(f"Covariance of √(ΣT)(β̂ - β) with γ known, {runs:,} runs\n")
    entries = list(zip(*np.triu_indices(3), strict=True))
    print_table(
        [
            {"": name} | {f"β{j}, β{k}": f"{matrix[j, k]:.2f}" for j, k in entries}
            for name, matrix in {"Observed": observed, "2Q⁻¹": expected}.items()
        ]
    )


def squared_errors(given, method):
    """Of the slope and of the direction (as an angle), averaged over the two planted components."""
    fit = capreg.fit(*given, method=method, n_components=2, n_jobs=1)
    components, cosines = published.pair(fit.directions)
    slopes = fit.coefficients.loc["x"].iloc[components] - published.SLOPES[published.PLANTED]
    return np.mean(slopes**2), np.mean(np.arccos(cosines.clip(max=1)) ** 2)


def estimated_direction(runs, options):
    methods = {"CAP": "cap", "CAP-C": "common"}
    errors = np.zeros((len(SIZES), len(methods), 2))
    for place, size in enumerate(SIZES):
        for seed in range(runs):
            given = published.draw(seed, size, size)
            errors[place] += [squared_errors(given, method) for method in methods.values()]
    errors, totals = np.sqrt(errors / runs), SIZES**2

    figure, axes = panels(2, width=4)
    rows = [{"Method": name} for name in methods]
    for ax, what, curves in zip(axes, ("Slope", "Direction"), errors.T, strict=True):
        for row, curve in zip(rows, curves, strict=True):
            ax.loglog(totals, curve, "o-", color=COLOURS[row["Method"]], label=row["Method"])
            row[what] = f"{np.polyfit(np.log(totals), np.log(curve), 1)[0]:.2f}"
        guide = curves[-1, -1] * np.sqrt(totals[-1] / totals)
        ax.loglog(totals, guide, "k:", label="∝ 1/√ΣT")
        unit = " (radians)" if what == "Direction" else ""
        ax.set(title=what, xlabel="ΣT", ylabel=f"Root mean squared error{unit}")
    axes[0].legend(frameon=False)
    save(figure, options, "convergence")
    print(f"The power of ΣT by which the error falls, {runs} runs at each size\n")
    print_table(rows)


def identity_constraint(runs):
    gaps, cosines = [], []
    for seed in range(runs):
        cohort, table, formula = published.draw(seed)
        fit = capreg.fit(cohort, table, formula, constraint="identity", n_components=1, n_jobs=1)
        weights = cohort.n_samples * np.exp(-fit.predict(table)["C1"].to_numpy())
        smallest = np.linalg.eigh(np.tensordot(weights, cohort.covariances, 1)).eigenvectors[:, 0]
        gaps.append(1 - abs(smallest @ fit.directions["C1"]))
        cosines.append(abs(published.AXES[:, -1] @ fit.directions["C1"]))
    print(
        f"Identity constraint, {runs} runs: 1 - cosine with the smallest eigenvector is at most "
        f"{max(gaps):.0e}; the cosine with the source of least variance is at least "
        f"{min(cosines):.3f}.\n"
    )


def main(options):
    runs = options.runs or 200
    known_direction(100 * runs)
    estimated_direction(runs, options)
    identity_constraint(runs)
