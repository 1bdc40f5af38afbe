import json
import zipfile

import pytest

import pulmo
from pulmo.learn.model import Model
from tests.release.frozen import ANSWERS, assert_kept, read_json, read_rows, run

pytestmark = pytest.mark.usefixtures("released")
NETWORK_TOLERANCE = 0.005  # of a probability: processors round a network's sums differently


@pytest.mark.parametrize("name", ANSWERS["predict"])
def test_a_table_model_predicts_as_it_did(name):
    run(f"predict new.csv --model models/{name} --out risks.csv" + " --ct ward-results" * (name == "with-ct"))
    assert_kept(ANSWERS["predict"][name], read_rows("risks.csv"))


@pytest.mark.parametrize("form", ["linear", "quadratic", "fourier", "trees"])
def test_each_stored_form_answers_in_python_and_is_saved_whole(form):
    def header(path):
        return json.loads(zipfile.Path(path, "model.json").read_text())

    stored, old = header(f"models/{form}/model.pulmo"), ANSWERS["python"][form]
    assert [member["form"] for member in stored["members"]] == [form]
    Model.load(f"models/{form}").save("copy.pulmo")
    assert_kept(stored, header("copy.pulmo"))
    model = Model.load("copy.pulmo")
    assert model.predict_one(old["row"]) == pytest.approx(old["equal_prior"], abs=1e-5)
    assert model.predict_one(old["row"], prior=model.prevalence) == pytest.approx(old["training_prior"], abs=1e-5)
    assert model.contributions(old["row"], "yes") == pytest.approx(old["contributions"], abs=1e-5)


@pytest.mark.parametrize("study", ["first", "pictures"])
@pytest.mark.parametrize("name", ANSWERS["diagnose"])
def test_a_model_of_scans_diagnoses_as_it_did(name, study):
    diagnosis = pulmo.analyze(f"archive/{study}", model=f"models/{name}").result.diagnosis
    assert diagnosis.probabilities == pytest.approx(ANSWERS["diagnose"][name][study], abs=NETWORK_TOLERANCE)


@pytest.mark.parametrize(
    "command",
    [
        "evaluate ward.csv --model models/linear --out evaluations/table",
        "evaluate cases --model models/scans --cache models/scans/cache --out evaluations/scans",
    ],
)
def test_an_old_model_scores_each_case_as_it_did(command):
    def probabilities():
        rows = read_rows(f"{command.split()[-1]}/cases.csv")
        return {(row["case"], name): float(row[name]) for row in rows for name in row if name.startswith("p_")}

    before = probabilities()
    run(command)
    assert before
    assert probabilities() == pytest.approx(before, abs=NETWORK_TOLERANCE)


def test_training_reads_old_results_and_replaces_an_old_run():
    options = "--outcome death --folds 2 --no-compare --ignore crp*2 --method logistic"
    before = Model.load("models/with-ct")
    run(f"train ward.csv {options} --ct ward-results --out models/with-ct")
    after = Model.load("models/with-ct")
    assert (after.notes["pulmo"], after.features) == (pulmo.__version__, before.features)
    assert read_json("models/with-ct/evaluation.json")["task"] == "train"
