from pathlib import Path

import pulmo
from tests.release.frozen import read_rows, run

BATCH = "batch archive --out batch --clinical labs.csv --workers 1"


def outcomes():
    return {row["study"]: (row["status"], row["folder"], row["patient_id"]) for row in read_rows("batch/cohort.csv")}


def test_a_batch_carries_on_in_an_old_folder(released):
    record = Path("batch/.pulmo-batch/batch.json")
    record.write_text(record.read_text().replace("FOLDER", released.as_posix()))
    before, columns, [retired] = outcomes(), read_rows("batch/cohort.csv")[0].keys(), Path("batch/retired").iterdir()
    Path("removed.nii.gz").rename("archive/removed.nii.gz")
    Path("batch/cohort.html").write_text("my page")
    Path("batch", before["first"][1], "report.html").write_text("my report")

    assert "Studies: 5. Analysed: 4. Failed: 1." in run(BATCH)
    assert outcomes() == before | {"removed.nii.gz": ("analysed", f"studies/{retired.name}", "")}
    assert columns <= read_rows("batch/cohort.csv")[0].keys()
    versions = [pulmo.load_result(each).versions.pulmo for each in Path("batch/studies").iterdir()]
    assert versions == [pulmo.__version__] * 4
    assert not any(Path("batch/retired").iterdir())
    assert {each.relative_to("batch").as_posix(): each.read_text() for each in Path("batch").rglob("kept-*")} == {
        "kept-1-cohort.html": "my page",
        f"{before['first'][1]}/kept-1-report.html": "my report",
    }
    assert "Studies: 5 (4 unchanged" in run(BATCH)
