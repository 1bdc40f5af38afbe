import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from pulmo.clinical import blood, death, four_c, gaps, swab
from pulmo.clinical.clearance import clearance
from pulmo.clinical.estimates import chance, fit_logistic
from pulmo.learn.model import bundled
from training.clinical import clearance as clearance_training
from training.clinical import cohorts
from training.clinical import death as death_training

ADMITTED = {
    "age": 65, "spo2": 92, "map": 80, "urea [mmol/L]": 7, "crp [mg/L]": 90, "d_dimer [mg/L FEU]": 1.5,
    "platelets": 200, "wbc": 8, "lymphocytes [10^9/L]": 1, "procalcitonin": 0.3,
}  # fmt: skip
HEALTHY_4C = {
    "age": 40, "sex": "f", "comorbidities": 0, "respiratory_rate": 16, "spo2": 97, "gcs": 15,
    "urea [mmol/L]": 4, "crp [mg/L]": 5,
}  # fmt: skip
TRIAL_LIKE = {"age": 30, "viral_load": 6, "days_since_onset": 2, "regimen": "Paxlovid"}


def test_logistic_fit_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    rows, weights = rng.normal(size=(300, 3)), rng.uniform(0.5, 2, 300)
    labels = rng.random(300) < chance(rows @ [2, -1, 0])
    reference = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-8).fit(rows, labels, weights)
    assert fit_logistic(rows, labels, np.full(3, 2), weights)[0] == pytest.approx(reference.coef_[0], abs=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_gaps_are_filled_as_the_conditional_normal_says(seed):
    rng = np.random.default_rng(seed)
    covariance, means = np.cov(rng.normal(size=(4, 9))), rng.normal(size=4)
    rows = np.where(rng.random((30, 4)) < 0.4, np.nan, rng.normal(size=(30, 4)))
    filled, patterns, conditional_covariance = gaps.complete(rows, means, covariance)
    for row, own, pattern in zip(rows, filled, patterns, strict=True):
        lost = np.isnan(row)
        slopes = covariance[lost][:, ~lost] @ np.linalg.inv(covariance[~lost][:, ~lost])
        assert own[lost] == pytest.approx(means[lost] + slopes @ (row - means)[~lost])
        assert conditional_covariance[pattern][lost][:, lost] == pytest.approx(
            (covariance[lost] - slopes @ covariance[~lost])[:, lost]
        )
        assert own[~lost] == pytest.approx(row[~lost])


def test_each_of_at_most_ten_values_moves_the_risk_the_known_way(patients):
    worse = dict(zip(ADMITTED, (85, 80, 60, 20, 250, 10, 90, 18, 0.4, 5), strict=True))
    risks = death.risks(patients(ADMITTED, *(ADMITTED | {name: value} for name, value in worse.items())))
    assert len(bundled(death.MODEL).features) <= 10
    assert (risks.risk[1:] > risks.risk[0]).all()
    assert ((risks.low < risks.risk) & (risks.risk < risks.high)).all()


def test_missing_values_widen_the_interval(patients):
    risks = death.risks(patients(ADMITTED, {name: ADMITTED[name] for name in ("age", "spo2", "crp [mg/L]")}))
    assert risks.low[1] < risks.low[0] < risks.high[0] < risks.high[1]


def test_a_normal_saturation_on_oxygen_does_not_reassure(patients):
    risks = death.risks(patients(*(ADMITTED | {"spo2": 98, "on_oxygen": answer} for answer in ("no", "yes"))))
    assert risks.risk[1] > risks.risk[0]


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (ADMITTED | {"age": 17}, "a child"),
        (ADMITTED | {"age": None}, "age is missing"),
        ({"age": 70, "spo2": 90}, "too few values"),
        (ADMITTED | {"spo2": 250}, "impossible"),
    ],
)
def test_no_risk_without_grounds(patients, row, reason):
    risks = death.risks(patients(row, ADMITTED))
    assert reason in risks.reason[0]
    assert np.isnan([risks.risk[0], risks.low[0], risks.high[0]]).all()
    assert risks.reason[1] == ""


@pytest.mark.parametrize(
    ("item", "worth"),
    [
        ("age", {49.9: 0, 50: 2, 60: 4, 70: 6, 79: 6, 80: 7}),
        ("sex", {"m": 1}),
        ("comorbidities", {1: 1, 2: 2, 5: 2}),
        ("respiratory_rate", {19: 0, 20: 1, 29: 1, 30: 2}),
        ("spo2", {92: 0, 91: 2}),
        ("gcs", {14: 2, "<15": 2}),
        ("urea [mmol/L]", {6.9: 0, 7: 1, 14: 1, 14.1: 3}),
        ("crp [mg/L]", {49: 0, 50: 1, 99: 1, 100: 2}),
    ],
)
def test_4c_points_at_each_boundary(patients, item, worth):
    assert four_c.scores(patients(*(HEALTHY_4C | {item: value} for value in worth))).score.tolist() == [*worth.values()]


def test_4c_needs_all_items_and_room_air(patients):
    on_oxygen = HEALTHY_4C | {"on_oxygen": "yes"}
    scores = four_c.scores(patients(HEALTHY_4C | {"gcs": None, "sex": None}, on_oxygen, on_oxygen | {"spo2": 88}))
    assert scores.reason.tolist() == ["needs sex, gcs", "needs spo2 on room air", ""]
    assert scores.score == pytest.approx([np.nan, np.nan, 2], nan_ok=True)


def test_published_constants_are_copied_right(data):
    assert pd.read_csv(data / "published/4c-mortality.csv").mortality_pct.tolist() == [*four_c.MORTALITY_PERCENT[1:]]
    assert pd.read_csv(data / "published/pcr-false-negatives.csv").fnr_pct.tolist() == [*swab.FALSE_NEGATIVES]


def test_a_negative_swab_says_most_on_the_third_day_and_nothing_before_infection_shows():
    ratios = {day: swab.likelihood_ratio(False, day) for day in range(-10, 40)}
    assert min(ratios, key=ratios.get) == 3
    assert (ratios[-10], ratios[0]) == pytest.approx((1, 0.387), abs=1e-3)


def test_blood_tells_a_viral_from_a_bacterial_picture_in_counts_or_percentages(patients):
    names = "neutrophils", "lymphocytes", "monocytes", "eosinophils", "basophils"

    def row(wbc, platelets, shares, unit):
        scale = 1 if unit == "%" else wbc / 100
        differential = {f"{name} [{unit}]": share * scale for name, share in zip(names, shares, strict=True)}
        return {"age": 60, "wbc": wbc, "platelets": platelets} | differential

    pictures = (4.6, 160, (76, 17, 6.8, 0, 0.2)), (15.3, 300, (76, 13, 8.6, 1.8, 0.6))
    by_share, by_count = (blood.evidence(patients(*(row(*each, unit) for each in pictures))) for unit in ("%", "G/L"))
    assert by_share.log_ratio[0] > 1 > -1 > by_share.log_ratio[1]
    assert by_count.log_ratio == pytest.approx(by_share.log_ratio)


def test_blood_uses_chemistry_where_given_and_gives_reasons(patients):
    count = {"age": 60, "wbc": 6, "lymphocytes [%]": 18, "platelets": 200}
    found = blood.evidence(patients(count, count | {"ldh": 550, "ast": 70}, count | {"age": 9}, {"age": 60, "wbc": 6}))
    assert found.with_chemistry.tolist() == [False, True, False, False]
    assert found.log_ratio[1] > found.log_ratio[0]
    assert [reason.partition(":")[0] for reason in found.reason] == ["", "", "a child", "too few values"]


def test_chemistry_makes_up_for_a_missing_differential(patients):
    count = {"age": 60, "wbc": 6, "hemoglobin": 14, "platelets": 200}
    found = blood.evidence(patients(count, count | {"ldh": 550, "ast": 70}, count | {"ldh": 160, "ast": 15}))
    assert found.reason[0].startswith("too few values")
    assert found.log_ratio[1] > 0 > found.log_ratio[2]


def test_clearance_ranks_the_regimens_as_the_trial_did(patients):
    found = clearance(patients(TRIAL_LIKE, TRIAL_LIKE | {"viral_load": 4, "regimen": "dexamethasone"}))
    none = found.chances["none"]
    assert all((found.chances[drug] > none).all() for drug in ("nirmatrelvir", "molnupiravir", "remdesivir"))
    assert (found.chances["ivermectin"] <= none).all()
    assert none[1] > none[0]
    assert found.own == pytest.approx([found.chances["nirmatrelvir"][0], np.nan], nan_ok=True)


@pytest.mark.parametrize(
    "unlike",
    [{"age": 75}, {"age": 12}, {"days_since_onset": 9}, {"spo2": 90}, {"on_oxygen": "yes"}, {"comorbidities": 1}],
)
def test_clearance_is_only_for_patients_like_the_trials(patients, unlike):
    found = clearance(patients(TRIAL_LIKE | unlike))
    assert found.reason[0].startswith("unlike the trial's")
    assert np.isnan(list(found.chances.values())).all()


@pytest.mark.usefixtures("data")
def test_remdesivir_beats_its_concurrent_controls_though_not_the_pooled_ones():
    trial = cohorts.platcov()
    cleared = trial.groupby("regimen").label.mean()
    assert cleared["remdesivir"] < cleared["none"]
    effect = clearance_training.effect(trial, "remdesivir")
    assert effect["log_odds_ratio"] > 0
    assert effect == pytest.approx(bundled("clearance.pulmo").notes["drugs"]["remdesivir"], abs=1e-3)


@pytest.mark.usefixtures("data")
def test_the_death_model_holds_in_a_hospital_that_it_has_not_seen():
    pool = death_training.Pool.of([cohorts.montefiore(), cohorts.ictcf()])
    model = death_training.fit(pool.only(death_training.select(pool)))
    unseen = death_training.scorable(cohorts.stony_brook(), model.features)
    risk = chance(death.score(model, unseen).log_odds)
    assert roc_auc_score(unseen.label, risk) > 0.83
    assert unseen.label.sum() / risk.sum() == pytest.approx(1, abs=0.25)


@pytest.mark.usefixtures("data")
@pytest.mark.parametrize("kept", [("spo2", "crp"), ("urea", "crp"), ("wbc", "lymphocytes", "platelets")])
def test_the_risk_keeps_its_level_when_most_values_are_withheld(kept):
    model, cohort = bundled(death.MODEL), cohorts.montefiore()
    sparse = cohort[["age", *kept]].reindex(columns=model.features)
    assert cohort.label.sum() / chance(death.score(model, sparse).log_odds).sum() == pytest.approx(1, abs=0.15)
