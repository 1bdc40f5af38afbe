import csv
import gzip
import io
import json
import os
import signal

import nibabel
import numpy as np
import psutil
import pytest

import pulmo
from harness.builders import pulmo as run
from harness.serving import NAME, image, picture, until, zipped
from pulmo.scan.phantom import PNEUMONIA, make_phantom
from pulmo.worklist.demo import as_dicom

LABS = {"age": 71, "sex": "male", "pcr": "positive", "crp [mg/L]": 120, "spo2": 88, "respiratory_rate": 28}


def rows(answer):
    return list(csv.DictReader(io.StringIO(answer.raise_for_status().text)))


def put(server, study, part, body):
    return server.client.put(f"/api/studies/{study['id']}/{part}", json=body)


@pytest.fixture(scope="module")
def study(server, small_chest):
    return server.add(zipped(as_dicom(small_chest, PatientID="API-1", PatientName="Müller^Ann", AccessionNumber="X%9")))


@pytest.fixture(scope="module")
def folder(server, study):
    return server.data / "studies" / str(study["id"]) / "input"


def test_search_and_filters(server, study):
    for query in ({"search": "MÜLLER"}, {"search": "ann, müller"}, {"search": "%9"}, {"search": "müller^ann api-1"}):
        assert [each["id"] for each in server.listed(**query, label=study["label"])] == [study["id"]]
    for query in ({"search": "api_1"}, {"view": "attention"}, {"view": "read"}, {"view": "pending"}, {"offset": 1}):
        assert server.listed(**{"search": "API-1"} | query) == []
    for query in ({"view": "mine"}, {"limit": 501}, {"offset": -1}, {"search": "a" * 201}):
        assert server.client.get("/api/studies", params=query).status_code == 422


def test_the_viewer_and_the_masks_hold_the_analysis(server, study, folder):
    own, path = pulmo.analyze(folder), f"/api/studies/{study['id']}"
    slabs = [server.client.get(f"{path}/analyses/1/slabs/{number}") for number in range(4)]
    assert slabs.pop().status_code == 404
    voxels = np.frombuffer(b"".join(each.content for each in slabs), "<u2").reshape(own.scan.axial.shape)
    assert np.array_equal((voxels & 0xFFF).astype(int) - 1024, own.scan.axial.clip(-1024))
    assert np.array_equal(voxels >> 12 & 7, own.lesions.axial)
    assert np.array_equal(voxels >> 15, own.lungs.axial > 0)
    mask = nibabel.Nifti1Image.from_bytes(gzip.decompress(server.client.get(f"{path}/masks/lungs.nii.gz").content))
    assert np.array_equal(mask.dataobj, own.scan.orientation.from_axial(own.lungs.axial))


def test_labs_give_what_analyze_gives_and_can_be_taken_back(server, study, folder, tmp_path):
    (table := tmp_path / "labs.json").write_text(json.dumps([{"patient_id": "API-1", **LABS}]))
    own = pulmo.analyze(folder, clinical=table).result.clinical
    changed = put(server, study, "clinical", LABS).raise_for_status().json()
    assert changed["covid_probability"] == own.probability != study["covid_probability"]
    assert changed["result"]["clinical"]["outlook"]["death"] == own.outlook.death.model_dump(mode="json")
    assert "Risk of death" in server.client.get(f"/api/studies/{study['id']}/report").text
    assert put(server, study, "clinical", {}).json()["result"] == study["result"]


@pytest.mark.parametrize(
    ("part", "body"),
    [
        ("clinical", '{"age": "old"}'),
        ("clinical", '{"age": 710}'),
        ("clinical", '{"age": NaN}'),
        ("clinical", '{"age": 1e999}'),
        ("clinical", '{"age": [71]}'),
        ("clinical", '{"sex": "\\ud800"}'),
        ("clinical", '{"crp [furlongs]": 3}'),
        ("clinical", '{"shoe size": 3}'),
        ("clinical", '{"patient_id": "B"}'),
        ("clinical", "[" * 9999),
        ("signs", '{"unicorn": true}'),
        ("review", '{"label": "flu"}'),
        ("review", '{"lable": "normal"}'),
        ("review", '{"note": "\\ud800"}'),
    ],
    ids=lambda each: each[:24],
)
def test_a_bad_entry_is_refused_and_changes_nothing(server, study, part, body):
    path = f"/api/studies/{study['id']}"
    answer = server.client.put(f"{path}/{part}", content=body, headers={"Content-Type": "application/json"})
    assert answer.status_code in (400, 422), answer.text
    assert server.data.name + "/scratch" not in answer.json()["detail"]
    now = server.client.get(path).json()
    assert (now["result"], now["clinical"], now["reviewer"]) == (study["result"], {}, None)


def test_a_sign_that_the_reader_sees_can_make_a_study_urgent(server, new_study):
    study = new_study()
    seen = put(server, study, "signs", {"pneumothorax": True}).json()
    assert (seen["priority"], seen["reason"][:29]) == ("urgent", "URGENT: possible pneumothorax")
    assert server.listed()[0]["priority"] == "urgent"
    assert put(server, study, "signs", {"pneumothorax": False}).json()["priority"] == "routine"


def test_a_review_is_of_one_result_and_a_new_one_reopens_it(server, small_chest):
    files = list(as_dicom(small_chest))
    study = server.add(zipped(files[:9] + files[10:]))
    assert study["lacks"] == "slices are missing"
    assert put(server, study, "review", {"label": "other", "note": "Gap.", "analysis": 1}).json()["priority"] == "read"
    server.client.post(f"/api/studies/{study['id']}/analysis").raise_for_status()
    assert (server.wait(study["id"])["analysis"], server.wait(study["id"])["reviewer"]) == (1, NAME)
    put(server, study, "clinical", LABS).raise_for_status()
    later = server.add(files[9], "late.dcm")
    assert (later["analysis"], later["reviewer"], later["note"], later["clinical"]) == (2, None, "Gap.", LABS)
    assert later["result"]["clinical"]
    assert put(server, study, "review", {"label": "other", "analysis": 1}).status_code == 409
    assert [each.name for each in server.data.glob(f"studies/{study['id']}/analysis-*")] == ["analysis-2"]


def test_the_trend_follows_one_patient_by_the_date_of_the_scan(new_study):
    grown = make_phantom([each._replace(radius_mm=55) for each in PNEUMONIA], slices=20, size_px=128)[0]
    later = new_study(grown, PatientID="TREND", StudyDate="20200409")
    new_study(PatientID="TREND", PatientName="Namesake", StudyDate="20200405")
    earlier = new_study(PatientID="TREND", StudyDate="20200401")
    assert [(each["id"], each["trend"]) for each in earlier["visits"]] == [
        (earlier["id"], None),
        (later["id"], "progressing"),
    ]


def test_a_formula_in_a_tag_or_note_stays_text_in_the_exports_which_hold_no_name(server, new_study):
    tags = {"PatientID": "=1+1", "AccessionNumber": "@SUM(A1)", "StudyDescription": '-2,"3"', "PatientName": "Hidden"}
    study = new_study(**tags)
    put(server, study, "review", {"label": "other", "note": "+A1\r\n=A2"}).raise_for_status()
    [row] = rows(export := server.client.get("/api/studies.csv", params={"search": "=1+1"}))
    cells = [row[name] for name in ("patient_id", "accession", "description", "note")]
    assert cells == ["'=1+1", "'@SUM(A1)", '\'-2,"3"', "'+A1\r\n=A2"]
    manifest = server.client.get("/api/manifest.csv")
    assert "'=1+1" in [each["patient"] for each in rows(manifest)]
    assert "Hidden" not in export.text + manifest.text + server.client.get(f"/api/studies/{study['id']}/report").text


def test_pulmo_train_learns_from_the_manifest_of_reviewed_cases(server, study, tmp_path):
    for earlier in server.listed(view="read"):
        server.client.delete(f"/api/studies/{earlier['id']}/review").raise_for_status()
    for seed, label in enumerate(["covid19", "normal"] * 3 + [None]):
        scan = make_phantom(PNEUMONIA[: seed + 1] * (label == "covid19"), slices=10, size_px=96, seed=seed)[0]
        case = server.add(zipped(as_dicom(scan, PatientID=f"TRAIN-{seed}")))
        put(server, case, "signs", {"cavity": False}).raise_for_status()
        put(server, case, "review", {"label": label}).raise_for_status()
    answer = server.client.get("/api/manifest.csv")
    assert [(each["patient"], each["class"], each["cavity"], each["emphysema"]) for each in rows(answer)] == [
        (f"TRAIN-{seed}", label, "no", "") for seed, label in enumerate(["covid19", "normal"] * 3)
    ]
    (manifest := tmp_path / "manifest.csv").write_bytes(answer.content)
    done = run("train", manifest, "--out", tmp_path / "model", "--method", "logistic", "--no-compare", "--folds", 3)
    assert done.returncode == 0, done.stderr
    assert "covid19 3, normal 3" in done.stdout


def test_a_scan_that_is_no_chest_stands_out_until_it_is_acknowledged(server):
    study = server.add(image(), "a.dcm")
    assert (study["status"], study["priority"], study["label"]) == ("refused", "attention", None)
    assert study["problem"].startswith("Refused: ")
    assert put(server, study, "clinical", LABS).status_code == 409
    assert put(server, study, "review", {}).json()["priority"] == "read"


def test_a_worker_that_crashes_fails_its_study_alone(server, study, small_chest):
    until(lambda: not server.listed(view="pending"))
    [worker] = psutil.Process(server.process.pid).children()
    os.kill(worker.pid, signal.SIGSTOP)
    first, second = (server.upload(zipped(as_dicom(small_chest))).json()["studies"][0]["id"] for _ in range(2))
    until(lambda: server.client.get(f"/api/studies/{first}").json()["status"] == "analysing")
    worker.kill()
    failed = server.wait(first)
    assert (failed["status"], failed["priority"], "crashed" in failed["problem"]) == ("failed", "attention", True)
    assert server.wait(second)["status"] == "ready"
    server.client.post(f"/api/studies/{first}/analysis").raise_for_status()
    assert (server.wait(first)["status"], server.wait(first)["problem"]) == ("ready", None)


def test_deleting_a_study_removes_its_files_and_every_way_to_it(server, chest):
    study = server.add(picture(chest), "gone.png", patient_id="GONE")
    path = f"/api/studies/{study['id']}"
    put(server, study, "clinical", LABS).raise_for_status()
    ways = (path, f"{path}/report", f"{path}/analyses/1/slabs/0", path.removeprefix("/api"))
    assert {server.client.get(each).status_code for each in ways} == {200}
    server.client.delete(path).raise_for_status()
    assert {server.client.get(each).status_code for each in ways} == {404}
    assert not (server.data / "studies" / str(study["id"])).exists()
    assert not server.listed(search="GONE")


def test_the_api_is_described(server):
    api, page = server.client.get("/openapi.json").json(), server.client.get("/docs").text
    assert all(each["description"] for operations in api["paths"].values() for each in operations.values())
    assert all(path in page for path in api["paths"])
