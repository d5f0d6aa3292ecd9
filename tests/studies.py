"""A study made as `capreg.fit` makes it, for tests that fit nothing."""

from capreg.options import Options, Stage
from capreg.study import preparing


def prepare(cohort, table, formula=None, *, encoder=None, problems=None, **options):
    checked = Options.of(Stage.FIT, {"formula": formula, **options})
    return preparing.prepare(cohort, table, checked, encoder=encoder, problems=problems)
