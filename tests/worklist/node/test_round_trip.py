"""From dcmtk's storescu and from Orthanc, through a real `pulmo serve`, into Orthanc."""

import io
from types import SimpleNamespace

import highdicom
import nibabel
import numpy as np
import pydicom
import pytest

from harness.builders import dicom_series, write_dicom
from harness.peers import HERE, Archive, dcmtk, free_ports, orthanc
from harness.serving import Server, until

SETTINGS = """
port = {}
senders = [{{ae_title = "CT"}}, {{ae_title = "ORTHANC"}}]
destinations = [
    {{ae_title = "ORTHANC", host = "{host}", port = {}}},
    {{ae_title = "ARCHIVE", host = "{host}", port = {}, send = ["report"]}},
]
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory, program):
    folder, (port, pacs_port, http_port) = tmp_path_factory.mktemp("site"), free_ports(3)
    with Archive() as archive, orthanc(program, folder / "pacs", port, pacs_port, http_port) as pacs:
        (settings := folder / "node.toml").write_text(SETTINGS.format(port, pacs_port, archive.port, host=HERE))
        with Server(folder, "--dicom", settings, "--quiet-period", "0.5") as server:
            yield SimpleNamespace(port=port, pacs=pacs, archive=archive, server=server)


def study_of(site, patient_id):
    [entry] = [
        each for each in site.server.client.get("/api/studies").json()["studies"] if each["patient_id"] == patient_id
    ]
    return site.server.wait(entry["id"])


def delivered(site, study, count=2):
    def has_arrived():
        deliveries = site.server.client.get(f"/api/studies/{study['id']}").json()["deliveries"]
        return sum(bool(each["sent_at"]) for each in deliveries) >= count and deliveries

    return until(has_arrived)


def found(site, level, **query):
    return site.pacs.post("/tools/find", json={"Level": level, "Query": query}).json()


def fetched(site, **query):
    contents = (site.pacs.get(f"/instances/{each}/file").content for each in found(site, "Instance", **query))
    return [pydicom.dcmread(io.BytesIO(each)) for each in contents]


def test_a_pacs_that_forwards_a_study_gets_the_results_into_that_study(tmp_path, site, chest):
    series = dicom_series(chest, PatientID="FORWARDED", StudyInstanceUID="1.2.4")
    for path in write_dicom(tmp_path, series).iterdir():
        [parent] = {site.pacs.post("/instances", content=path.read_bytes()).json()["ParentStudy"]}
    site.pacs.post("/modalities/pulmo/echo", json={}).raise_for_status()
    site.pacs.post("/modalities/pulmo/store", json=[parent]).raise_for_status()
    study = study_of(site, "FORWARDED")
    assert (study["status"], study["sender"]) == ("ready", "ORTHANC")
    delivered(site, study)

    assert found(site, "Study", PatientID="FORWARDED") == [parent]
    filed = site.pacs.get(f"/studies/{parent}/series").json()
    assert sorted(each["MainDicomTags"]["Modality"] for each in filed) == ["CT", "DOC", "OT", "SEG", "SEG", "SR"]
    [report] = found(site, "Instance", PatientID="FORWARDED", Modality="DOC")
    assert site.pacs.get(f"/instances/{report}/pdf").content.startswith(b"%PDF")
    for seg in fetched(site, PatientID="FORWARDED", Modality="SEG"):
        [nifti] = site.server.data.glob(f"studies/**/{study['id']}/*/{seg.ContentLabel.lower()}.nii.gz")
        planes = highdicom.seg.Segmentation.from_dataset(seg).get_pixels_by_source_instance(
            [each.SOPInstanceUID for each in series], combine_segments=True
        )
        assert np.array_equal(planes.T, nibabel.load(nifti).dataobj)

    # A rule that forwards everything sends Pulmo its own results, which must not start a loop.
    site.pacs.post("/modalities/pulmo/store", json=[parent]).raise_for_status()
    again = study_of(site, "FORWARDED")
    assert (again["analysis"], again["deliveries"]) == (study["analysis"], delivered(site, study))


def test_late_slices_give_a_new_result_which_outlasts_a_refusal_and_a_crash(tmp_path, site, chest, program):
    series = dicom_series(chest, PatientID="LATE", StudyInstanceUID="1.2.5")
    early, late = (
        write_dicom(tmp_path / "early", series[:15] + series[16:]),
        write_dicom(tmp_path / "late", series[15:16]),
    )
    site.archive.answer = lambda dataset: 0xA700
    assert dcmtk(program, "storescu", site.port, "+sd", early).returncode == 0
    first = study_of(site, "LATE")
    assert "slices are missing" in first["reason"].lower()
    delivered(site, first, 1)  # once it is clear that no more will come

    assert dcmtk(program, "storescu", site.port, "+sd", late).returncode == 0
    study = study_of(site, "LATE")
    assert study["analysis"] == first["analysis"] + 1
    assert "missing" not in study["reason"]
    until(lambda: any("A700" in (each["problem"] or "") for each in delivered(site, study, 1)))
    described = [each.SeriesDescription for each in fetched(site, PatientID="LATE", Modality="DOC")]
    assert sorted(each.rpartition(", ")[2] for each in described) == ["29 slices", "30 slices"]

    site.server.stop(kill=True)
    site.archive.answer = lambda dataset: 0x0000
    site.server.start().log_in()
    delivered(site, study)
    [report] = [each for each in site.archive.objects if each.PatientID == "LATE"]
    assert report.SeriesDescription.endswith("30 slices")
    assert len(found(site, "Instance", SOPInstanceUID=report.SOPInstanceUID)) == 1
