import json
import math
import subprocess
import sys

import pytest

from pulmo.clinical.patients import read_patient
from pulmo.diagnose.labs import MIN_CT_RATIO, Clinical, weigh
from pulmo.diagnose.likelihoods import Likelihoods
from pulmo.report.pages import render

EQUAL = dict.fromkeys(("covid19", "other", "normal"), 1 / 3)
TYPICAL = {"covid19": 0.9, "other": 0.08, "normal": 0.02}
OTHER = {"covid19": 0.1, "other": 0.85, "normal": 0.05}
CLEAR = {"covid19": 0.0, "other": 0.05, "normal": 0.95}
ADMITTED = {"age": 70, "spo2": 89, "crp [mg/L]": 120}
BACTERIAL = {"wbc": 16, "lymphocytes [%]": 12, "eosinophils [%]": 2, "basophils [%]": 0.7, "platelets": 320}
MILD = {"age": 30, "pcr": "positive", "viral_load": 6, "regimen": "molnupiravir"}


@pytest.fixture
def weighed(tmp_path):
    def run(row, ct, prior=EQUAL):
        (tmp_path / "labs.json").write_text(json.dumps({"patient_id": "A"} | row))
        return weigh(read_patient(tmp_path / "labs.json", "A"), Likelihoods(by_class=ct), prior, ct is CLEAR)

    return run


@pytest.mark.parametrize("prior", [EQUAL, {"covid19": 0.05, "other": 0.45, "normal": 0.5}])
def test_without_labs_the_ct_probability_stands_and_the_prior_counts_once(weighed, prior):
    clinical = weighed({"age": 50}, {name: TYPICAL[name] / prior[name] for name in prior}, prior)
    assert (clinical.probability, clinical.conclusion) == (0.9, "likely")
    assert set(clinical.not_used) == {"pcr", "blood_count"}
    assert "Take an RT-PCR swab" in clinical.next_step


def test_a_clear_ct_lowers_even_the_smallest_prior(weighed):
    rare = {"covid19": 0.0005, "other": 0.4995, "normal": 0.5}
    assert weighed({"age": 50}, CLEAR, rare).evidence[0].likelihood_ratio == pytest.approx(MIN_CT_RATIO, abs=0.001)


def test_the_ratios_multiply_the_prior_odds(weighed):
    clinical = weighed(BACTERIAL | {"pcr": "negative", "days_since_onset": 3}, TYPICAL)
    ct, pcr, blood = clinical.evidence
    odds = 0.5 * math.prod(each.likelihood_ratio for each in clinical.evidence)
    assert clinical.probability == pytest.approx(odds / (1 + odds), abs=0.002)
    assert (ct.likelihood_ratio, pcr.likelihood_ratio) == (18, 0.191)
    assert clinical.prior == ct.before < ct.after == pcr.before > pcr.after == blood.before > blood.after


def test_a_positive_swab_with_a_clear_ct_is_infection_without_pneumonia(weighed):
    clinical = weighed(BACTERIAL | {"pcr": "positive"}, CLEAR)
    assert clinical.conclusion == "infection_without_pneumonia"
    assert clinical.probability > 0.9


@pytest.mark.parametrize("day", [None, -2, 0, 3, 30])
def test_one_negative_swab_never_clears_a_typical_ct(weighed, day):
    barely = {"covid19": 0.4, "other": 0.35, "normal": 0.25}
    for ct in (TYPICAL, barely):
        clinical = weighed(BACTERIAL | {"pcr": "negative", "days_since_onset": day}, ct)
        assert clinical.conclusion in ("possible", "likely")
        assert clinical.next_step.startswith("Repeat the swab in one or two days")


def test_the_outlook_is_only_for_confirmed_or_likely_covid(weighed):
    unlikely = weighed(ADMITTED | {"pcr": "negative"}, OTHER)
    assert (unlikely.conclusion, unlikely.outlook) == ("unlikely", None)
    assert "another cause" in unlikely.next_step
    for clinical in (weighed(ADMITTED, TYPICAL), weighed(ADMITTED | {"pcr": "positive"}, OTHER)):
        risk = clinical.outlook.death
        assert 0 < risk.low < risk.probability < risk.high < 1
        assert "lower oxygen saturation" in [factor.description for factor in risk.factors]


def test_a_child_gets_a_reason_and_no_number(weighed):
    outlook = weighed(ADMITTED | {"age": 10, "pcr": "positive"}, TYPICAL).outlook
    assert outlook.death is None
    assert "child" in outlook.reasons["death"]


def test_clearance_needs_mild_illness(weighed):
    assert weighed(MILD, TYPICAL).outlook.clearance is None
    (own,) = (regimen for regimen in weighed(MILD, CLEAR).outlook.clearance if regimen.own)
    assert own.name == "molnupiravir"
    assert 0 < own.gain_low < own.gain < own.gain_high


@pytest.mark.parametrize(
    ("row", "ct", "shown"),
    [
        (MILD, CLEAR, "molnupiravir (this patient"),
        (ADMITTED | BACTERIAL | {"pcr": "positive"}, TYPICAL, "2020, before vaccines"),
        ({"pcr": "negative"}, OTHER, "only where COVID-19 is confirmed or likely"),
    ],
)
def test_the_record_survives_json_and_fills_its_section(weighed, row, ct, shown):
    clinical = weighed(row, ct)
    assert Clinical.model_validate_json(clinical.model_dump_json()) == clinical
    page = render("_clinical.html", clinical=clinical).decode()
    assert shown in page
    assert clinical.next_step in page
    assert "not been validated" in page


def test_no_slow_library_is_loaded():
    code = "import sys, pulmo.diagnose.labs, pulmo.clinical.predictions; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {"sklearn", "scipy", "pandas"}.isdisjoint(loaded)
