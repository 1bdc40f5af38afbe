import csv
from dataclasses import replace

import numpy as np
import pytest

from pulmo.cli.predict import predict
from pulmo.clinical.features import KIND, features
from pulmo.clinical.patients import read_patients
from pulmo.errors import InputError
from pulmo.learn.pipelines import fit

TABLE = """\
id,age,sex,wbc,lymphocytes [%],plt,crp [mg/dL],bun [mg/dL],spo2,rr,gcs,comorbidities,viral_load,regimen,ward
007,72,M,5.1,12,150,14,32,88,28,15,2,,,x
"=1+1,""B""\",31,F,6.1,30,250,0.4,12,98,16,15,0,6.2,Paxlovid,y
C,8,F,6.1,30,250,0.4,12,98,16,15,0,,,y
D,50,M,6.1,30,250,0.4,12,250,16,15,0,,,y
"""


@pytest.fixture
def predicted(tmp_path):
    def run(text, **options):
        (tmp_path / "in.csv").write_text(text)
        predict(tmp_path / "in.csv", tmp_path / "out.csv", **options)
        with (tmp_path / "out.csv").open(newline="") as stream:
            return list(csv.DictReader(stream))

    return run


def test_each_row_gets_numbers_or_reasons_in_input_order(predicted, capsys):
    ill, mild, child, typo = predicted(TABLE)
    assert [row["patient_id"] for row in (ill, mild, child, typo)] == ["007", '\'=1+1,"B"', "C", "D"]
    assert (
        float(mild["p_death"]) < 0.05 < float(ill["p_death_low"]) < float(ill["p_death"]) < float(ill["p_death_high"])
    )
    assert ill["death_factors"].startswith("higher age (raises); lower oxygen saturation (raises)")
    assert (ill["four_c_score"], ill["four_c_mortality"], ill["p_clearance"]) == ("15", "0.5160", "")
    gain = float(mild["p_clearance"]) - float(mild["p_clearance_none"])
    assert float(mild["gain_nirmatrelvir"]) == pytest.approx(gain, abs=2e-4)
    assert (child["p_death"], child["p_covid_blood"], child["death_factors"]) == ("", "", "")
    assert "child" in child["death_reason"]
    assert (typo["p_death"], typo["death_reason"]) == ("", typo["problems"])
    assert 0 < float(typo["p_covid_blood"]) < 1
    out, err = capsys.readouterr()
    assert "adults admitted with COVID-19" in out
    assert "not used: ward" in out
    assert "row 5, column 'spo2': '250' is impossible" in err


def test_a_rows_result_does_not_depend_on_the_others(predicted):
    assert predicted("\n".join(TABLE.splitlines()[:2])) == predicted(TABLE)[:1]


def test_nothing_is_lost_on_a_refusal(predicted, tmp_path):
    (tmp_path / "out.csv").write_text("earlier")
    for text, message in (("age,crp\n50,12", "has no unit"), ("a,b\n1,2", "none of its columns")):
        with pytest.raises(InputError, match=message):
            predicted(text)
    with pytest.raises(InputError, match="it is an input"):
        predict(tmp_path / "out.csv", tmp_path / ".." / tmp_path.name / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "earlier"


@pytest.fixture
def own_model(tmp_path):
    rng = np.random.default_rng(0)
    crp, ward = rng.uniform(1, 200, 200).round(), rng.choice(["a", "b"], 200)
    (tmp_path / "own.csv").write_text("crp [mg/L],ward\n" + "".join(map("{},{}\n".format, crp, ward)))
    labels = np.where(crp + 80 * (ward == "b") + rng.normal(0, 20, 200) > 160, "yes", "no")
    notes = {"outcome": "icu", "event": "yes", "observed_treatments": ["ward=b"]}
    model = fit(features(read_patients(tmp_path / "own.csv")), labels, method="logistic", kind=KIND, notes=notes)
    model.save(tmp_path / "own.pulmo")
    replace(model, kind="scan/1").save(tmp_path / "scan.pulmo")
    return tmp_path / "own.pulmo"


def test_a_users_own_model_reads_other_units_and_its_own_columns(predicted, own_model, capsys):
    low, high, empty = predicted("id,CRP (mg/dL),Ward\nA,2,A\nB,15,B\nC,,", model=own_model)
    assert float(low["p_icu"]) < 0.1 < 0.9 < float(high["p_icu"])
    assert (empty["p_icu"], empty["reason"][:14]) == ("", "too few values")
    assert "can't compare regimens" in capsys.readouterr().out


def test_a_users_own_model_refuses_what_it_would_misread(predicted, own_model):
    with pytest.raises(InputError, match="the model needs crp"):
        predicted("crp,ward\n2,a", model=own_model)
    with pytest.raises(InputError, match="none of the model's columns"):
        predicted("age\n50", model=own_model)
    with pytest.raises(InputError, match="no model of a patient table"):
        predicted(TABLE, model=own_model.with_name("scan.pulmo"))
