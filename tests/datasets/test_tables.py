import json

import numpy as np
import pandas as pd
import pytest

from pulmo.datasets import leaks
from pulmo.datasets.measurements import MEASUREMENTS
from pulmo.datasets.tables import AFTER, BEFORE, TableOptions, table_datasets
from pulmo.errors import InputError


@pytest.fixture
def ward():
    rng = np.random.default_rng(0)
    age = rng.integers(30, 95, 200)
    return pd.DataFrame(
        {
            "Patient ID": [f"p{number}" for number in range(200)],
            "Age": age,
            "Sex": rng.choice(["M", "F"], 200),
            "CRP (mg/dL)": rng.lognormal(1, 1, 200).round(2),
            "Stage": rng.choice(["early", "late"], 200),
            "Died": np.where(age + rng.normal(0, 20, 200) > 80, "Yes", "no"),
        }
    )


@pytest.fixture
def read(tmp_path):
    def read(frame, outcome="died", **options):
        frame.to_csv(tmp_path / "ward.csv", index=False)
        return table_datasets(tmp_path / "ward.csv", TableOptions(outcome, **options))

    return read


def test_every_column_but_the_outcome_and_the_id_is_a_feature(ward, read):
    (data,) = read(ward).values()
    assert set(data.features) == {"age", "male", "crp", "stage=early", "stage=late"}
    np.testing.assert_allclose(data.features["crp"], 10 * ward["CRP (mg/dL)"])
    assert (data.labels.tolist(), data.event) == (ward["Died"].str.lower().tolist(), "yes")
    assert data.flagged == data.duplicates == ()


def test_a_known_column_can_be_the_outcome(ward, read):
    data = read(ward.rename(columns={"Died": "RT-PCR"}), "rt_pcr")[BEFORE]
    assert "pcr" not in data.features
    assert not data.flagged


def test_columns_are_chosen_by_header_or_pattern(ward, read):
    assert set(read(ward, ignore=["SEX", "crp*"])[BEFORE].features) == {"age", "stage=early", "stage=late"}
    assert set(read(ward, only=["crp (mg/dl)", "age"])[BEFORE].features) == {"age", "crp"}
    with pytest.raises(InputError, match="no column 'weight'"):
        read(ward, ignore=["weight"])


def test_leaks_are_left_out_unless_kept(ward, read):
    died, rng = ward["Died"] == "Yes", np.random.default_rng(1)
    ward["Length of stay"] = rng.integers(1, 30, 200)
    ward["Last lactate"] = (5 * died + rng.normal(size=200)).round(1)
    ward["Destination"] = np.where(died, "morgue", rng.choice(["home", "rehab", "nursing"], 200))
    ward["Weight"] = np.where(died & (rng.random(200) < 0.4), np.nan, rng.integers(50, 120, 200))
    ward["Nr"] = range(200)
    ward["ICU at admission"] = rng.integers(2, size=200)
    data = read(ward)[BEFORE]
    assert {each.name for each in data.flagged} == {"length of stay", "last lactate", "destination", "weight", "nr"}
    assert set(data.features) == {"age", "male", "crp", "stage=early", "stage=late", "icu at admission"}
    assert "weight" in read(ward, keep=["Weight"])[BEFORE].features


@pytest.mark.parametrize(
    "name", ["age", "d dimer", "vitamin d3", "days after onset", "post code", "respiratory failure"]
)
def test_admission_columns_are_nothing_else(name):
    assert not any(test(name) for test in (leaks.leak_in_name, leaks.is_after_cycle, leaks.is_treatment))


def test_observed_treatment_and_later_values_wait_for_the_second_model(ward, read):
    rng = np.random.default_rng(2)
    ward["Regimen"], ward["Steroids"], ward["X7"] = rng.choice(["a", "b"], 200), *rng.integers(2, size=(2, 200))
    ward["CRP day 2"] = ward["Second look"] = rng.lognormal(size=200).round(2)
    options = {"after_cycle": ["second look"], "treatment": ["x7"]}
    treatments, later = {"regimen=a", "regimen=b", "steroids", "x7"}, {"crp day 2", "second look"}
    stages = read(ward, **options)
    assert set(stages[AFTER].features) - set(stages[BEFORE].features) == treatments | later
    assert stages[AFTER].unexplained == set(stages[AFTER].notes["observed_treatments"]) == treatments
    trial = read(ward, randomised=True, **options)
    assert set(trial[AFTER].features) - set(trial[BEFORE].features) == later
    assert not trial[AFTER].unexplained


def test_repeated_patients_share_a_group_and_unknown_outcomes_are_listed(ward, read):
    for name in ("a", "b", "c"):
        ward[name] = np.random.default_rng(ord(name)).normal(size=200).round(2)
    ward.loc[1, "Patient ID"] = "P0"
    ward.iloc[3, 1:] = ward.iloc[2, 1:]
    ward.loc[199, "Died"] = "n/a"
    data = read(ward)[BEFORE]
    assert data.groups[:5].tolist() == [0, 0, 1, 1, 2]
    assert ([each.name for each in data.duplicates], [each.name for each in data.left_out]) == (["p2 and p3"], ["p199"])


def test_nothing_is_dropped_silently(ward, read):
    ward["Lactate"] = ["haemolysed", *np.random.default_rng(3).uniform(1, 5, 199).round(1)]
    ward["Remarks"], ward["Seen"] = [f"text {row}" for row in range(200)], np.resize(["1.3.2020", "2.3.2020"], 200)
    data = read(ward)[BEFORE]
    assert "row 2, column 'Lactate'" in data.cautions[-1]
    assert any(caution.endswith(": Remarks.") for caution in data.cautions)
    assert [each.name for each in data.flagged] == ["seen"]


def test_an_event_stands_against_all_other_outcomes(ward, read):
    ward["Result"] = np.resize(["Cured", "improved", "WORSE"], 200)
    assert set(read(ward, "result")[BEFORE].labels) == {"cured", "improved", "worse"}
    assert set(read(ward, "result", event="Worse")[BEFORE].labels) == {"worse", "not worse"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"outcome": "dead"}, "such as Died"), ({"outcome": "age"}, "different values"), ({"event": "maybe"}, "no, yes")],
)
def test_an_unusable_outcome_is_refused(ward, read, options, cause):
    with pytest.raises(InputError, match=cause):
        read(ward, **options)


def test_ct_measurements_join_by_id(ward, read, tmp_path):
    from pulmo import analyze
    from pulmo.scan.phantom import make_phantom

    result = json.loads(analyze(make_phantom(slices=20, size_px=128)[0]).result.model_dump_json())

    def write(folder, patient):
        (tmp_path / "ct" / folder).mkdir(parents=True)
        (tmp_path / "ct" / folder / "result.json").write_text(json.dumps(result | {"patient_id": patient}))

    write("a", "p7")
    write("b", "someone else")
    features = read(ward, ct=tmp_path / "ct")[BEFORE].features
    assert set(MEASUREMENTS) <= set(features)
    assert np.flatnonzero(~np.isnan(features["ct_involvement_percent"])).tolist() == [7]
    assert features["ct_involvement_percent"][7] == result["involvement"]["percent"]
    write("c", "p7")
    with pytest.raises(InputError, match="both of patient 'p7'"):
        read(ward, ct=tmp_path / "ct")


def test_stony_brooks_known_leaks_are_caught(data):
    stages = table_datasets(data / "tables/stony-brook.csv", TableOptions("last.status"))
    flagged = " ".join(each.name for each in stages[BEFORE].flagged)
    for name in (
        "gender",
        "is_icu",
        "was_ventilated",
        "invasive_vent_days",
        "length_of_stay",
        "kidney.injury",
        "hepatic",
    ):
        assert name in flagged
    assert stages[BEFORE].event == "deceased"
    assert "therapeutic.heparin.boolean" in stages[AFTER].unexplained
