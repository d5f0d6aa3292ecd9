from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from studies import prepare

from capreg import Cohort, InputError, read
from capreg.reading.filenames import expand, identify
from capreg.study.join import join


def cohort_named(names):
    found = identify([Path("/data") / name for name in names])
    aliases = tuple(one.alias for one in found) if found[0].alias else None
    ids = tuple(one.subject for one in found)
    return Cohort(np.ones((len(names), 1, 1)), ids=ids, aliases=aliases)


@given(
    numbers=st.lists(st.integers(1, 99999), min_size=4, max_size=15, unique=True),
    name=st.sampled_from(
        [
            "sub-{n:05}_task-rest_timeseries.tsv",
            "sub-{n}/func/aal116.csv",
            "{site}_{n:07}_rois_cc200.1D",
            "{site}/{n}/session_1/rest_1/ts.txt",
            "ROISignals_S{n}.mat",
            "{n}_{site}.npy",
            "scan{n}.txt",
        ]
    ),
    spelling=st.sampled_from(["{}", "{:08}", "sub-{:02}", " {} ", "{}.0", "SUB_{}"]),
    seed=st.integers(0, 99),
)
def test_ids_match_however_they_are_spelt(numbers, name, spelling, seed):
    with_files, sites = numbers[:-1], ["NYU", "UM_1", "UM_2", "CMU_a"]
    names = [name.format(n=n, site=sites[i % 4]) for i, n in enumerate(with_files)]
    table = pd.DataFrame({"who": map(spelling.format, numbers), "truth": np.add(numbers, 0.5)})
    pairing = join(cohort_named(names), table.sample(frac=1, random_state=seed))
    assert list(pairing.table["truth"] - 0.5) == with_files


@given(numbers=st.lists(st.integers(1, 30), min_size=4, max_size=12, unique=True))
def test_a_file_without_a_row_is_never_paired_by_another_number(numbers):
    names = [f"site{i + 1}_{n:03}_rois.1D" for i, n in enumerate(numbers[:2])]
    names += [f"site2_{n:03}_rois.1D" for n in numbers[2:]]
    table = pd.DataFrame({"id": [n for n in range(1, 31) if n != numbers[0]]})
    with pytest.raises(InputError, match="no row for 1 scan"):
        join(cohort_named(names), table)


def test_row_order_and_spare_rows_do_not_matter(sample):
    spare = pd.DataFrame({"participant_id": ["sub-77", "sub-77"], "age": ["unknown", -999]})
    table = pd.concat([sample.table, spare]).sample(frac=1, random_state=0)
    study = prepare(sample.cohort, table, "age")
    assert list(study.subjects) == sample.ids
    assert_array_equal(study.design.tested[:, 0], sample.table["age"])
    assert "ignoring 2 rows" in " ".join(study.describe())


def test_ids_are_spelt_as_in_the_table(sample):
    table = sample.table.drop(columns="participant_id").set_axis(pd.Index(range(1, 25), name="n"))
    assert list(prepare(sample.cohort, table[::-1], "age").subjects) == list(range(1, 25))


def test_ids_in_an_unnamed_index(sample):
    table = sample.table.set_index("participant_id").rename_axis(None)[::-1]
    assert_array_equal(prepare(sample.cohort, table, "age").table["age"], sample.table["age"])


def test_files_without_a_row_are_listed_with_near_matches(sample):
    table = sample.table.replace({"sub-07": "sub-O7"})
    with pytest.raises(InputError, match=r"sub-07 \(nearest: sub-O7\)"):
        prepare(sample.cohort, table, "age")


def test_colliding_ids_are_refused(sample):
    table = pd.concat([sample.table, pd.DataFrame({"participant_id": ["7"], "age": [9]})])
    with pytest.raises(InputError, match=r"sub-07 \(sub-07, 7\)"):
        prepare(sample.cohort, table, "age")


def test_columns_that_pair_differently_need_a_choice(sample):
    table = sample.table.rename(columns={"participant_id": "code"}).assign(order=range(24, 0, -1))
    with pytest.raises(InputError, match=r"'code' and 'order'.*--id-column"):
        prepare(sample.cohort, table, "age")
    study = prepare(sample.cohort, table, "age", id_column="order")
    assert_array_equal(study.table["age"], sample.table["age"][::-1])


def test_row_numbers_do_not_stand_in_for_ids(sample):
    table = pd.concat([sample.table] * 2, ignore_index=True).drop(columns="participant_id")
    with pytest.raises(InputError, match="No column"):
        prepare(sample.cohort, table, "age")
    table = sample.table.rename(columns={"participant_id": "subject"}).assign(row=range(24, 0, -1))
    with pytest.raises(InputError, match="--id-column"):
        prepare(sample.cohort, table.replace({"sub-07": "sub-77"}), "age")


def test_without_ids_the_counts_must_agree(sample):
    with pytest.raises(InputError, match="24 subjects and the table has 23 rows"):
        prepare(Cohort.from_series(sample.series), sample.table[1:], "age")


def two_visits(sample, folder, names=("{id}_ses-01_bold.txt", "{id}_ses-02_bold.txt")):
    sample.write(folder, names[0])
    sample.write(folder, names[1], [2 * x for x in sample.series])
    later = sample.table.assign(age=sample.table["age"] + np.linspace(1, 2, 24), wave=2)
    return pd.concat([later, sample.table.assign(wave=1)])


def test_visits_are_joined_by_subject_and_session(sample, tmp_path):
    table = two_visits(sample, tmp_path)
    study = prepare(read(tmp_path), table, "age")
    assert list(study.subjects[:3]) == [("sub-01", 1), ("sub-01", 2), ("sub-02", 1)]
    assert_allclose(study.covariances[1::2], 4 * sample.covariances)
    assert_allclose(np.diff(study.design.tested[:, 0])[::2], np.linspace(1, 2, 24))
    assert_array_equal(study.clusters, np.repeat(range(24), 2))
    assert_array_equal(study.persons, study.clusters)


def test_visits_in_a_column_that_the_user_names(sample, tmp_path):
    table = two_visits(sample, tmp_path, ("{n}_pre.txt", "{n}_post.txt"))
    table["when"] = table.pop("wave").map({1: "pre", 2: "post"})
    study = prepare(read(tmp_path), table, "age", visit_column="when")
    is_later = study.subjects.get_level_values("visit") == "post"
    assert_allclose(study.covariances[is_later], 4 * sample.covariances)
    assert study.persons.max() == 23


def test_tasks_as_visits_with_one_row_for_each_subject(sample, tmp_path):
    two_visits(sample, tmp_path, ("{id}_task-a.txt", "{id}_task-b.txt"))
    cohort = read(tmp_path, visit_column="task")
    study = prepare(cohort, sample.table, "task * sex", visit_column="task", within=True)
    assert study.design.terms == ("task[T.task-b]", "task[T.task-b]:sex[T.M]")


def test_sessions_are_clustered_even_with_one_row_for_each_subject(sample, tmp_path):
    two_visits(sample, tmp_path)
    study = prepare(read(tmp_path), sample.table, "age + session")
    assert_array_equal(study.clusters, np.repeat(range(24), 2))


def test_a_visit_without_a_row_is_an_error(sample, tmp_path):
    table = two_visits(sample, tmp_path)[1:]
    with pytest.raises(InputError, match="sub-01 ses-02"):
        prepare(read(tmp_path), table, "age")


def test_one_visit_picks_its_rows_from_a_long_table(sample, tmp_path):
    table = two_visits(sample, tmp_path)
    study = prepare(read(tmp_path / "*ses-01*"), table, "age")
    assert_array_equal(study.table["age"], sample.table["age"])
    assert study.clusters is None


def test_repeated_ids_paired_by_position_are_clustered(sample):
    table = sample.table.assign(participant_id=np.repeat(list("abcdefgh"), 3))
    study = prepare(Cohort.from_series(sample.series), table, "age")
    assert_array_equal(study.clusters, np.repeat(range(8), 3))


def test_families(sample):
    table = sample.table.assign(family=[None, *np.repeat(list("abcdefgh"), 3)[1:]])
    study = prepare(sample.cohort, table, "age", cluster="family")
    assert_array_equal(study.clusters, np.repeat(range(8), 3)[1:])
    assert study.persons is None
    with pytest.raises(InputError, match="two or more scans"):
        prepare(sample.cohort, table, "age", within=True)


def test_scans_with_ids_of_their_own_are_clustered_by_subject(sample):
    table = sample.table.rename(columns={"participant_id": "scan"})
    study = prepare(sample.cohort, table.assign(subject=np.repeat(list("abcdefgh"), 3)), "age")
    assert study.subjects[4] == ("b", "sub-05")
    assert_array_equal(study.clusters, np.repeat(range(8), 3))


def test_one_session_each_needs_no_visits(sample, tmp_path):
    cohort = read(sample.write(tmp_path, "{id}_ses-siteA_bold.txt"))
    study = prepare(cohort, sample.table.assign(visit="baseline"), "age")
    assert list(study.subjects) == list(cohort.index) == sample.ids


def test_a_person_cannot_span_clusters(sample, tmp_path):
    table = two_visits(sample, tmp_path)
    with pytest.raises(InputError, match="share one cluster"):
        prepare(read(tmp_path), table, "age", cluster="wave")


def test_files_come_in_natural_order(tmp_path):
    for name in ("10.txt", "9.txt"):
        (tmp_path / name).touch()
    assert [path.name for path in expand([tmp_path, tmp_path / "9.txt"])] == ["9.txt", "10.txt"]


@pytest.mark.parametrize(
    ("name", "column", "visit"),
    [
        ("{id}_ses-2_bold.txt", "session_id", "ses-1"),
        ("{id}_ses-B_bold.txt", "occasion", "ses-A"),
        ("{id}_ses-followup_bold.txt", "visit", "baseline"),
        ("{id}_ses-drug_bold.txt", "session", "placebo"),
        ("{id}_ses-1_bold.txt", "timepoint", 2),
        ("{n}/session_2/rest.txt", "wave", 1),
    ],
)
def test_a_scan_is_never_joined_to_another_visits_row(sample, tmp_path, name, column, visit):
    cohort, table = read(sample.write(tmp_path, name)), sample.table.assign(**{column: visit})
    with pytest.raises(InputError, match=rf"{column} {visit}.*--visit-column ses\)"):
        prepare(cohort, table, "age")
    study = prepare(cohort, table, "age", visit_column="ses")
    assert_array_equal(study.table["age"], sample.table["age"])


@pytest.mark.parametrize(("label", "visit"), [("01", "baseline"), ("2", "V2"), ("2", None)])
def test_one_visit_may_have_two_names(sample, tmp_path, label, visit):
    cohort = read(sample.write(tmp_path, f"{{id}}_ses-{label}_bold.txt"))
    assert list(prepare(cohort, sample.table.assign(visit=visit), "age").subjects) == sample.ids


def test_of_two_columns_of_visits_the_files_own_is_used(sample, tmp_path):
    table = two_visits(sample, tmp_path)
    table = table.assign(wave=3 - table["wave"], session_id=[f"ses-0{x}" for x in table["wave"]])
    assert_array_equal(prepare(read(tmp_path), table, "age").table["age"][::2], sample.table["age"])


@pytest.mark.parametrize("given", ["", "sub-*/*_sessions.tsv"])
def test_the_sessions_of_a_bids_dataset(sample, tmp_path, given):
    table = two_visits(sample, tmp_path / "scans").assign(session_id=lambda x: x["wave"])
    for subject, rows in table.groupby("participant_id"):
        (tmp_path / subject).mkdir()
        path = tmp_path / subject / f"{subject}_sessions.tsv"
        rows[["session_id", "age"]].to_csv(path, sep="\t", index=False)
    sample.table.to_csv(tmp_path / "participants.tsv", sep="\t", index=False)
    study = prepare(read(tmp_path / "scans"), tmp_path / given, "age + sex")
    assert_allclose(np.diff(study.table["age"])[::2], np.linspace(1, 2, 24))
    assert_array_equal(study.table["sex"], sample.table["sex"].repeat(2))


def test_one_table_of_sessions_for_the_whole_dataset(sample, tmp_path):
    table = two_visits(sample, tmp_path / "scans").rename(columns={"wave": "session_id"})
    table.drop(columns="sex").to_csv(tmp_path / "sessions.tsv", sep="\t", index=False)
    sample.table.to_csv(tmp_path / "participants.tsv", sep="\t", index=False)
    study = prepare(read(tmp_path / "scans"), tmp_path / "sessions.tsv", "age + sex")
    assert_allclose(np.diff(study.table["age"])[::2], np.linspace(1, 2, 24))


def test_a_subject_whose_rows_spell_the_id_in_two_ways_is_one_person():
    cohort = Cohort(np.ones((4, 1, 1)), ids=("01", "01", "02", "02"), visits=("1", "2") * 2)
    table = pd.DataFrame({"participant_id": ["sub-01", "1", "sub-02", "2"], "session": [1, 2] * 2})
    subjects = join(cohort, table).table.index.get_level_values("subject")
    assert list(subjects) == ["sub-01", "sub-01", "sub-02", "sub-02"]
