import csv
import json
import shutil
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from harness.builders import contents
from pulmo.cli import app
from pulmo.datasets import scans
from pulmo.diagnose.features import recipe
from pulmo.errors import InputError
from pulmo.learn.model import Model

QUICK = ("--method", "logistic", "--no-compare", "--folds", "3")
HOSTILE = "=<script>&"


def run(*arguments):
    environment = {"PULMO_THREADS": "1"}
    return CliRunner().invoke(app, list(map(str, arguments)), env=environment, catch_exceptions=False).output


def figures(out):
    return json.loads((out / "evaluation.json").read_text())


def rows(file):
    return list(csv.DictReader(file.read_text().splitlines()))


def tags(page):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(page.read_text())
    return found


@pytest.fixture(scope="module")
def folders(data, tmp_path_factory):
    """Six patients a class, whose slice count gives the class away; a copy of one; and a broken one."""
    root = tmp_path_factory.mktemp("cases")
    for label, source, slices in ((HOSTILE, "covid19", ["04.jpg", "06.jpg"]), ("normal", "normal", ["04.jpg"])):
        for patient in [each for each in sorted(data.glob(f"diagnosis/{source}/*")) if (each / "06.jpg").exists()][:6]:
            (root / label / patient.name).mkdir(parents=True)
            for name in slices:
                shutil.copy(patient / name, root / label / patient.name)
    shutil.copytree(root / "normal" / patient.name, root / "normal/twin")
    (root / "normal/broken.png").write_bytes(b"not a picture")
    return root


@pytest.fixture(scope="module")
def trained(folders, tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    return out, run("train", folders, "--out", out, *QUICK)


@pytest.fixture
def table(tmp_path):
    rng = np.random.default_rng(0)
    age, fall = rng.integers(30, 95, 240), rng.normal(0, 1, 240).round(2)
    columns = {"id": range(240), "age": age, "steroids": rng.integers(2, size=240), "fall by day 2": fall}
    pd.DataFrame(columns | {"better": fall - (age - 60) / 30 + rng.normal(0, 0.8, 240) > 0}).to_csv(
        tmp_path / "ward.csv", index=False, sep=";"
    )
    return tmp_path / "ward.csv"


def test_it_names_the_shortcut_the_duplicate_and_the_unreadable_case(trained):
    out, said = trained
    page = (out / "evaluation.html").read_text()
    for text in ("slice count alone predicts", "normal/twin", "broken.png"):
        assert text in said
        assert text in page
    cases = {row["case"]: row for row in rows(out / "cases.csv")}
    original = figures(out)["duplicates"][0]["name"].split()[0]
    assert len(cases) == 13
    assert cases["normal/twin"]["fold"] == cases[original]["fold"]


def test_the_page_is_self_contained_and_names_stay_text(trained):
    out, _ = trained
    elements = tags(out / "evaluation.html")
    assert sum(tag == "svg" for tag, _ in elements) >= 3
    assert not [tag for tag, attributes in elements if tag == "script" or "src" in attributes]
    assert {row["class"] for row in rows(out / "cases.csv")} == {f"'{HOSTILE}", "normal"}


def test_the_model_names_no_patient(trained, folders):
    model = Model.load(trained[0])
    assert (model.kind, model.classes) == (recipe(), (HOSTILE, "normal"))
    assert not any(name in json.dumps(model.notes) for name in (folders.name, "normal_", "twin"))


def test_only_changed_cases_are_described_again(trained, folders, tmp_path, monkeypatch):
    shutil.copytree(folders, tmp_path / "moved")
    shutil.copytree(trained[0] / "cache", tmp_path / "cache")
    changed = next(tmp_path.glob("moved/=*/*/06.jpg"))
    changed.unlink()
    described, describe = [], scans.examine
    monkeypatch.setattr(scans, "examine", lambda scan: described.append(scan.name) or describe(scan))
    run("evaluate", tmp_path / "moved", "--model", trained[0], "--out", tmp_path / "out", "--cache", tmp_path / "cache")
    assert described == [str(changed.parent)]
    assert np.sum(figures(tmp_path / "out")["scores"]["confusion"]) == 13


def test_the_bundled_diagnosis_is_scored_on_one_of_its_classes(trained, folders, tmp_path):
    shutil.copytree(folders / "normal", tmp_path / "new/Normal")
    run("evaluate", tmp_path / "new", "--out", tmp_path / "out", "--cache", trained[0] / "cache")
    counts = {each["name"]: each["cases"] for each in figures(tmp_path / "out")["scores"]["classes"]}
    assert counts == {"covid19": 0, "normal": 7, "other": 0}


def test_analyze_takes_the_model(trained, folders, tmp_path):
    run("analyze", folders / "normal/twin", "--model", trained[0] / "model.pulmo", "--out", tmp_path)
    assert set(json.loads((tmp_path / "result.json").read_text())["diagnosis"]["probabilities"]) == {HOSTILE, "normal"}


def test_a_table_gives_a_model_for_each_stage_that_predict_and_evaluate_take(table, tmp_path):
    out = tmp_path / "out"
    assert "can't compare regimens" in run("train", table, "--outcome", "Better", "--out", out, *QUICK)
    before, after = figures(out), figures(out / "after-cycle")
    assert 0.6 < before["scores"]["auc"]["value"] < after["scores"]["auc"]["value"] - 0.1
    assert Model.load(out).features == ("age",)
    assert [each["name"] for each in after["influences"]] == ["fall by day 2", "age"]

    run("predict", table, "--model", out / "after-cycle/model.pulmo", "--out", tmp_path / "p.csv")
    said = run("evaluate", table, "--model", out / "after-cycle", "--out", tmp_path / "again")
    assert "very cases" in said
    predicted = [float(next(row[name] for name in row if name.startswith("p_"))) for row in rows(tmp_path / "p.csv")]
    assert predicted == pytest.approx([float(row["p_yes"]) for row in rows(tmp_path / "again/cases.csv")], abs=0.002)

    run("train", table, "--outcome", "better", "--only", "age", "--out", out, *QUICK)
    assert not (out / "after-cycle/model.pulmo").exists()


def test_nothing_but_its_own_output_is_overwritten(table, tmp_path):
    shutil.copy(table, tmp_path / "cases.csv")
    before = contents(tmp_path)
    for source, cause in ((tmp_path / "cases.csv", "it is an input"), (table, "in the way")):
        with pytest.raises(InputError, match=cause):
            run("train", source, "--outcome", "better", "--out", tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ((), "--outcome"),
        (("--outcome", "better", "--method", "magic"), "no method"),
        (("--ignore", "age"), "--outcome"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(table, tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        run("train", table, "--out", tmp_path / "out", *options)
    assert not (tmp_path / "out").exists()
