from pathlib import Path

import pytest

import pulmo
from pulmo.comparison import Comparison
from pulmo.evaluate.masks import MaskEvaluation
from pulmo.evaluate.records import Evaluation
from tests.release.frozen import assert_kept, read_json, run

pytestmark = pytest.mark.usefixtures("released")
RESULTS = ["cnn", "clinical", "hopfield", "pictures"]


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_loads_whole(name):
    loaded = pulmo.load_result(f"results/{name}")
    assert_kept(read_json(f"results/{name}/result.json"), loaded.model_dump(mode="json"))


@pytest.mark.parametrize(
    ("path", "record"),
    [
        ("comparison/comparison.json", Comparison),
        ("models/scans/evaluation.json", Evaluation),
        ("models/two-stages/evaluation.json", Evaluation),
        ("models/two-stages/after-cycle/evaluation.json", Evaluation),
        ("evaluations/scans/evaluation.json", Evaluation),
        ("evaluations/table/evaluation.json", Evaluation),
        ("evaluations/masks/evaluation.json", MaskEvaluation),
    ],
)
def test_a_comparison_or_evaluation_loads_whole(path, record):
    assert_kept(read_json(path), record.model_validate_json(Path(path).read_bytes()).model_dump(mode="json"))


def test_two_old_results_compare_as_they_did():
    before = read_json("comparison/comparison.json")
    run("compare results/cnn results/clinical --out comparison")
    assert_kept(before, read_json("comparison/comparison.json"))
    assert "data:image/" in Path("comparison/comparison.html").read_text()


@pytest.mark.parametrize(
    ("old", "new", "trend"),
    [
        ("cnn", "archive/second", "progressing"),
        ("clinical", "archive/second", "stable"),
        ("hopfield", "archive/second --engine hopfield", "stable"),
        ("hopfield", "archive/second", None),
        ("pictures", "archive/pictures --same-patient", "stable"),
    ],
)
def test_an_old_result_compares_with_a_new_study(old, new, trend):
    run(f"compare results/{old} {new} --out change")
    change, stored = read_json("change/comparison.json"), read_json(f"results/{old}/result.json")
    assert (change["trend"], change["involvement"]["before_percent"]) == (trend, stored["involvement"]["percent"])


def test_a_new_analysis_replaces_an_old_one_and_keeps_an_edited_file():
    Path("results/cnn/lungs.ctbl").write_text("edited")
    run("analyze archive/first --out results/cnn")
    assert pulmo.load_result("results/cnn").versions.pulmo == pulmo.__version__
    assert {each.name: each.read_text() for each in Path("results/cnn").glob("kept-*")} == {
        "kept-1-lungs.ctbl": "edited"
    }


def test_old_masks_score_as_they_did():
    before = read_json("evaluations/masks/evaluation.json")
    run("evaluate results/hopfield/lesions.nii.gz --reference results/clinical/lesions.nii.gz --out evaluations/masks")
    assert_kept(before["overlaps"], read_json("evaluations/masks/evaluation.json")["overlaps"])
