import numpy as np
import pandas as pd
import pytest

from pulmo.cli.predict import predict
from pulmo.cli.recalibrate import recalibrate
from pulmo.clinical.estimates import chance, log_odds
from pulmo.errors import InputError


@pytest.fixture
def risks(tmp_path):
    def run(table, **options):
        table.to_csv(tmp_path / "in.csv", index=False)
        predict(tmp_path / "in.csv", tmp_path / "out.csv", **options)
        return pd.read_csv(tmp_path / "out.csv")

    return run


@pytest.fixture
def hospital(risks):
    """Its odds of death are a fifth of the bundled model's."""
    rng, n = np.random.default_rng(0), 4000
    values = {"age": rng.integers(30, 95, n), "spo2": rng.integers(80, 100, n), "crp [mg/L]": rng.integers(1, 300, n)}
    table = pd.DataFrame({"patient_id": range(n)} | values)
    true = chance(log_odds(risks(table).p_death) - np.log(5))
    return table.assign(death=(rng.random(n) < true).astype(int), true=true)


def fitted(table, folder, **options):
    table.to_csv(folder / "outcomes.csv", index=False)
    recalibrate(folder / "outcomes.csv", folder / "local.pulmo", **options)
    return folder / "local.pulmo"


def test_it_finds_the_local_level_for_new_patients_and_keeps_their_order(hospital, risks, tmp_path):
    model, new = fitted(hospital[:3000], tmp_path), hospital[3000:]
    before, after = risks(new), risks(new, model=model)
    assert before.p_death.mean() > 2.5 * new.true.mean()
    assert after.p_death.mean() == pytest.approx(new.true.mean(), rel=0.15)
    assert after.p_death.corr(before.p_death, method="spearman") > 0.9999
    assert "recalibrated on 3000 local patients" in after.death_applies_to[0]


def test_every_way_of_saying_who_died_gives_the_same_model(hospital, tmp_path):
    expected = fitted(hospital, tmp_path).read_bytes()
    for name, words in (("Survived", ["yes", "no"]), ("status", ["Discharged", "Deceased"])):
        table = hospital.assign(**{name: np.take(words, hospital.death)})
        assert fitted(table, tmp_path, outcome=name).read_bytes() == expected


@pytest.mark.parametrize(
    ("change", "outcome", "message"),
    [
        (lambda table: table[:40], "death", "at least 10 deaths"),
        (lambda table: table.assign(death=1 - table.death), "death", "no higher risk"),
        (lambda table: table.assign(status=table.death), "status", "doesn't say whether the patient died"),
        (lambda table: table.assign(patient_id=1), "death", "rows 2 and 3"),
        (lambda table: table, "died", "no column named 'died'"),
    ],
)
def test_doubtful_outcomes_are_refused(hospital, tmp_path, change, outcome, message):
    with pytest.raises(InputError, match=message):
        fitted(change(hospital), tmp_path, outcome=outcome)
    assert not (tmp_path / "local.pulmo").exists()
