import io
import stat
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePosixPath

import nrrd
import numpy as np
import pydicom
import pytest
from fastapi.testclient import TestClient

import pulmo
from harness.builders import contents, write_nifti
from harness.serving import NAME, PASSWORD, image, picture, until, zipped
from pulmo.worklist import accounts, uploads
from pulmo.worklist.address import Address
from pulmo.worklist.demo import as_dicom
from pulmo.worklist.web.app import make_app

LIMIT = 8 * 2**20


def form(server, files):
    return server.client.post("/api/studies", files=[("files", each) for each in files.items()])


def inputs(server, study_id):
    return contents(server.data / "studies" / str(study_id) / "input")


def test_a_study_is_one_study_however_and_however_often_it_comes(server, small_chest):
    files = list(as_dicom(small_chest, PatientID="TWICE"))
    with ThreadPoolExecutor(3) as pool:
        receipts = [each.json()["studies"][0] for each in pool.map(server.upload, [zipped(files)] * 3)]
    assert sorted(each["is_new"] for each in receipts) == [False, False, True]
    study = server.wait(receipts[0]["id"])
    again = form(server, {f"renamed/{number}": each for number, each in enumerate(reversed(files))}).json()
    assert again["studies"] == [{"id": study["id"], "is_new": False}]
    assert [(each["status"], each["analysis"]) for each in server.listed(search="TWICE")] == [("ready", 1)]
    assert sorted(inputs(server, study["id"]).values()) == sorted(files)


def test_a_disc_of_two_patients_gives_two_studies_and_names_what_is_left_out(server, small_chest):
    disc = {"a/1": image(PatientID="DISC-A"), "a/2": image(PatientID="DISC-B"), "DICOMDIR": image(), ".DS_Store": b"x"}
    answer = server.upload(zipped(disc | {"readme.txt": b"hello", "icon.png": picture(small_chest)})).json()
    assert sorted(server.wait(each["id"])["patient_id"] for each in answer["studies"]) == ["DISC-A", "DISC-B"]
    assert {each["name"] for each in answer["skipped"]} == {"study.zip/readme.txt", "study.zip/icon.png"}


@pytest.mark.parametrize(
    "tags",
    [{"SOPInstanceUID": ""}, {"SOPInstanceUID": "1.2.3"}, {"SOPInstanceUID": "", "StudyInstanceUID": ""}],
    ids=["no instance UID", "one for all", "no study UID"],
)
def test_an_anonymiser_costs_no_slice(server, small_chest, tags):
    files = []
    for content in as_dicom(small_chest):
        (dataset := pydicom.dcmread(io.BytesIO(content))).update(tags)
        dataset.save_as(packed := io.BytesIO())
        files.append(packed.getvalue())
    study = server.add(zipped(files))
    assert study["result"]["grid"]["shape"] == list(small_chest.axial.shape)
    assert server.upload(zipped(files[::-1])).json()["studies"] == [{"id": study["id"], "is_new": False}]


@pytest.mark.filterwarnings("ignore:Invalid value for VR UI")
def test_the_real_study_is_taken_whole(store, data):
    parts = []
    for path in (data / "studies" / "covid-siemens-dicom").iterdir():
        (copy := store.scratch / path.name).write_bytes(path.read_bytes())
        parts.append(uploads.Part(PurePosixPath(path.name), copy))
    [receipt], skipped = uploads.take_upload(store, parts, NAME, 2**30)
    assert (len(list(store.input_folder(receipt.id).iterdir())), skipped) == (133, [])


def test_a_volume_file_gives_what_analyze_gives(server, small_chest, tmp_path):
    volume = write_nifti(tmp_path / "chest.nii.gz", small_chest.hu, small_chest.affine)
    study, own = server.add(volume.read_bytes(), volume.name, patient_id="N1"), pulmo.analyze(volume).result
    assert (study["patient_id"], study["description"], study["label"]) == ("N1", volume.name, own.diagnosis.label)
    assert study["result"]["involvement"] == own.involvement.model_dump(mode="json")
    assert (
        server.upload(volume.read_bytes(), "renamed.nii.gz", patient_id="N1").json()["studies"][0]["id"] == study["id"]
    )


def test_each_folder_of_pictures_is_a_study(server, chest, small_chest):
    files = {"a/1.jpg": picture(chest, ".jpg"), "a/2.png": picture(chest), "b/1.tif": picture(small_chest, ".tif")}
    studies = [server.wait(each["id"]) for each in form(server, files).json()["studies"]]
    assert [(each["description"], each["result"]["grid"]["shape"][0]) for each in studies] == [("a", 2), ("b", 1)]
    assert all(each["result"]["approximate"] for each in studies)


def test_no_name_in_an_archive_or_a_form_becomes_a_path(server):
    outside = server.data.parent
    names = ["../left", "../../../left", "a/../../../../left", f"{outside}/left", "a\\..\\..\\left", "a" * 999]
    for send in (lambda files: server.upload(zipped(files), "../left.zip"), lambda files: form(server, files)):
        tags = {"StudyInstanceUID": pydicom.uid.generate_uid(), "PatientID": "../left"}
        [receipt] = send({name: image(**tags) for name in names}).json()["studies"]
        assert len(inputs(server, receipt["id"])) == len(names)
    assert list(outside.iterdir()) == [server.data]
    assert not list(outside.parent.glob("left*")) + list(outside.rglob("left*"))


def test_an_upload_cannot_point_to_a_file_of_the_server(server, tmp_path):
    (own := tmp_path / "own.dcm").write_bytes(image())
    link = zipfile.ZipInfo("link.dcm")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    assert "it is not DICOM" in server.upload(zipped({link: str(own)})).json()["detail"]
    nrrd.write(str(header := tmp_path / "a.nhdr"), np.zeros((2, 2, 2), "i2"), relative_data_path=False)
    assert "header without its data" in server.upload(header.read_bytes(), "a.nrrd").json()["detail"]


@pytest.mark.parametrize(
    ("content", "options", "status", "words"),
    [
        (lambda: b"", {"name": "a.txt"}, 422, "it is not DICOM"),
        (lambda: zipped([image()])[:-30], {}, 422, "zip archive"),
        (lambda: zipped({"a.txt": b"a", "b.txt": b"b"}), {}, 422, "holds no scan"),
        (image, {"name": "a.dcm", "patient_id": "P9"}, 422, "DICOM has its own"),
        (lambda: bytes(LIMIT + 1), {}, 413, "limits of 8 MB"),
        (lambda: iter([bytes(LIMIT // 4)] * 5), {}, 413, "limits of 8 MB"),
        (lambda: zipped([image(), bytes(LIMIT)]), {}, 413, "packed or unpacked"),
    ],
    ids=["empty", "cut zip", "no scan", "second id", "too large", "too long a stream", "too large unpacked"],
)
def test_a_bad_upload_gets_one_clear_refusal_and_leaves_nothing(server, content, options, status, words):
    before = set(server.data.glob("studies/*"))
    answer = server.upload(content(), **options)
    assert (answer.status_code, words in answer.json()["detail"]) == (status, True), answer.text
    assert set(server.data.glob("studies/*")) == before
    until(lambda: not list(server.data.glob("scratch/*")))


def test_a_form_that_is_cut_short_stores_nothing(server):
    whole = server.client.build_request("POST", "/api/studies", files={"files": ("a", image(PatientID="CUT"))})
    kind = {"Content-Type": whole.headers["Content-Type"]}
    assert "cut short" in server.client.post("/api/studies", content=whole.read()[:-99], headers=kind).json()["detail"]
    assert not server.listed(search="CUT")


def test_too_many_files_and_a_full_disk_are_refused_while_the_list_still_works(store, monkeypatch):
    accounts.add_account(store, NAME, NAME, PASSWORD, False)
    token = {"Authorization": f"Bearer {accounts.new_api_token(store, NAME, 'test')[1]}"}
    client = TestClient(make_app(store, Address(), LIMIT), "http://localhost", headers=token)
    monkeypatch.setattr(uploads, "MAX_FILES", 2)
    assert client.post("/api/studies", content=zipped([image()] * 3)).status_code == 413
    store.reserve_mb = 2**40
    answer = client.post("/api/studies", content=image())
    assert (answer.status_code, "disk is full" in answer.json()["detail"]) == (507, True)
    assert (client.get("/api/studies").json()["total"], contents(store.scratch)) == (0, {})
