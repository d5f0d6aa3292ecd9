"""Two real cohorts: what each method finds, and how well it predicts age."""

import numpy as np
import pandas as pd
from formulaic import model_matrix
from pyriemann.estimation import Shrinkage
from pyriemann.spatialfilters import SPoC
from pyriemann.tangentspace import TangentSpace
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

import capreg
from scripts.cohorts import DATA, abide, cni, subset
from scripts.simulations.validation.reporting import print_table

RUN = {"n_permutations": 199, "n_jobs": 1}
N_REPEATS, SHRINKAGE = 3, 0.1


def findings(cohort, table, nuisance):
    """A row for each term, given the others that it must be told apart from."""
    for formula, others in {"age": ["sex"], "sex": ["age"], "age:sex": ["age", "sex"]}.items():
        given, options = (cohort, table, formula), RUN | {"adjust": " + ".join(nuisance + others)}
        row = {"Term": formula.replace(":", " × ")}
        for name, method in {"CAP": "robust", "Likelihood": "cap", "CAP-C": "common"}.items():
            fit = capreg.fit(*given, method=method, **options)
            if method == "robust":
                row["Overall"] = f"{fit.overall()['p_value']['all']:.2g}"
            row[name] = tally(fit.test()["p_value"])
        row["PCA"] = tally(capreg.baselines.pca(*given, **options).effects["p_fwe"])
        row["Common PCA"] = tally(capreg.baselines.common_pca(*given, **options).effects["p_fwe"])
        edges = capreg.baselines.edgewise(*given, **options).effects
        yield row | {"Edges, max-T": tally(edges["p_fwe"]), "Edges, FDR": tally(edges["p_fdr"])}


def tally(p_values):
    return f"{(p_values <= 0.05).sum()} ({p_values.min():.2g})"


def residuals(values, table, nuisance):
    columns = model_matrix(" + ".join(["1", *nuisance]), table).to_numpy(float)
    return values - columns @ np.linalg.lstsq(columns, values)[0]


def predictions(cohort, table, nuisance, train):
    """Each method's score for every subject, trained on some, and signed to rise with age."""
    training = table.iloc[train]
    age = residuals(training["age"].to_numpy(), training, nuisance)
    part = subset(cohort, train)
    options = {"adjust": " + ".join(nuisance) or None, "n_components": 1, "n_jobs": 1}
    scores = {}
    for name, method in {"CAP": "robust", "Likelihood": "cap"}.items():
        fit = capreg.fit(part, training, "age", method=method, **options)
        scores[name] = fit.transform(cohort)["C1"] * np.sign(fit.coefficients.loc["age", "C1"])
    shrunk = Shrinkage(SHRINKAGE).transform(cohort.covariances)  # these need positive eigenvalues
    tangent = TangentSpace({"mean": "logeuclid", "map": "riemann"})
    for name, steps in {
        "SPoC": (SPoC(1), LinearRegression()),
        "Tangent-space ridge": (tangent, RidgeCV(np.geomspace(0.01, 1e4, 13))),
    }.items():
        scores[name] = make_pipeline(*steps).fit(shrunk[train], age).predict(shrunk)
    return pd.DataFrame(scores)


def held_out_correlations(cohort, table, nuisance):
    """With age, after the nuisance is removed from both. Each fold's scores are standardised."""
    correlations = []
    for seed in range(N_REPEATS):
        folds = []
        for train, test in KFold(5, shuffle=True, random_state=seed).split(table):
            scores = predictions(cohort, table, nuisance, train).iloc[test]
            folds.append((scores - scores.mean()) / scores.std())
        left = residuals(pd.concat(folds).sort_index().assign(age=table["age"]), table, nuisance)
        correlations.append(left.corr()["age"].drop("age"))
    spread = pd.DataFrame(correlations).describe()
    return {name: "{mean:.2f} ({min:.2f} to {max:.2f})".format(**x) for name, x in spread.items()}


def main(options):
    if not options.real or not DATA.is_dir():
        print("The real cohorts are skipped.\n")
        return
    found, predicted = [], []
    cohorts = {"ABIDE": (*abide(), ["site", "motion"]), "CNI": (*cni(), [])}
    for name, (cohort, table, nuisance) in cohorts.items():
        table = table.astype({"sex": str})
        print(f"{name}: {cohort.describe()}. Ages {table['age'].min()} to {table['age'].max()}.\n")
        found += [{"Cohort": name} | row for row in findings(cohort, table, nuisance)]
        fit = capreg.fit(cohort, table, "age", adjust=" + ".join(nuisance) or None, **RUN)
        whole = {"Cohort": name, "`overall()`": f"{fit.overall()['correlation']['all']:.2f}"}
        predicted.append(whole | held_out_correlations(cohort, table, nuisance))
    print(f"Number found (least corrected p), {RUN['n_permutations']} permutations\n")
    print_table(found)
    print(f"Held-out correlation with age: mean (range) of {N_REPEATS} five-fold splits\n")
    print_table(predicted)
