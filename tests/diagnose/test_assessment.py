from dataclasses import replace

import pytest

from pulmo import analyze, save
from pulmo.analysis import with_patient
from pulmo.clinical.patients import read_patient
from pulmo.diagnose.classifier import load_classifier
from pulmo.ranking import urgency
from pulmo.report.wording import summary
from pulmo.scan.phantom import make_phantom
from pulmo.signs import SIGNS

MILD = {"age": 30, "pcr": "positive", "viral_load": 6}
ADMITTED = {"age": 70, "spo2": 89, "crp [mg/L]": 120}


@pytest.fixture
def with_labs(saved):
    def run(study, row, **options):
        table = saved(f"patient_id,{','.join(row)}\nA,{','.join(map(str, row.values()))}\n")
        return analyze(study, patient_id="A", clinical=table, **options)

    return run


def is_called_clear(result):
    said = {
        "the CT is clear" in " ".join(summary(result)),
        result.clinical.conclusion == "infection_without_pneumonia",
        result.clinical.outlook.clearance is not None,
    }
    assert len(said) == 1
    return said.pop()


def test_clear_means_no_finding_at_all(saved):
    images_alone = analyze(make_phantom(())[0]).result

    def with_entry(sign, answer):
        table = saved(f"patient_id,age,pcr,viral_load,{sign}\nA,30,positive,6,{answer}\n")
        return with_patient(images_alone, read_patient(table, "A"))

    for sign in SIGNS:
        assert is_called_clear(with_entry(sign, "no"))
        assert not is_called_clear(with_entry(sign, "yes"))


@pytest.mark.parametrize(("name", "is_clear"), [("cancer-sharp-kernel", False), ("normal", True)])
def test_a_real_cancer_with_a_positive_swab_is_not_clear(with_labs, data, name, is_clear):
    assert is_called_clear(with_labs(data / "studies" / f"{name}.nii.gz", MILD).result) == is_clear


@pytest.mark.parametrize(
    ("swab", "conclusion"), [("positive", "confirmed"), ("negative", "possible"), ("", "possible")]
)
def test_a_model_without_covid_gives_the_outlook_without_the_fusion(with_labs, chest, tmp_path, swab, conclusion):
    replace(load_classifier(None), classes=("cancer", "normal", "other")).save(tmp_path / "model.pulmo")
    analysis = with_labs(chest, ADMITTED | {"pcr": swab}, model=tmp_path / "model.pulmo")
    clinical = analysis.result.clinical
    assert (clinical.probability, clinical.evidence, clinical.conclusion) == (None, (), conclusion)
    assert 0 < clinical.outlook.death.probability < 1
    assert urgency(analysis.result).covid_probability is None
    save(analysis, tmp_path / "out")
    assert "no class for COVID-19" in (tmp_path / "out" / "report.html").read_text()
