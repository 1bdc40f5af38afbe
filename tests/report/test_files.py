import json
import os
import re
import subprocess

import nibabel
import numpy as np
import pytest
import SimpleITK
from PIL import Image

from harness.builders import contents, dicom_series, windowed, write_dicom
from pulmo import Scan, analyze, save
from pulmo.measure.signs import overrule
from pulmo.report.wording import headline
from pulmo.result import Result


@pytest.fixture(scope="module")
def pictures(tmp_path_factory, chest):
    folder = tmp_path_factory.mktemp("pictures")
    Image.fromarray(windowed(chest.axial[14])).save(folder / "a.png")
    Image.fromarray(windowed(chest.axial[16, 25:-25])).save(folder / "b.jpg")
    return analyze(folder)


def test_the_result_reads_back_whole(tmp_path, analysis):
    save(analysis, tmp_path)
    stored = Result.model_validate_json((tmp_path / "result.json").read_bytes())
    assert stored.model_copy(update={"files": {}}) == analysis.result
    assert {*stored.files, "result.json"} == set(contents(tmp_path))


def test_masks_lie_on_the_dicom_grid_for_itk_too(tmp_path, chest):
    folder = write_dicom(tmp_path / "study", dicom_series(chest))
    save(analyze(folder), tmp_path)
    ct = SimpleITK.ReadImage(SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))
    lungs = SimpleITK.ReadImage(tmp_path / "lungs.nii.gz")
    statistics = SimpleITK.LabelIntensityStatisticsImageFilter()
    statistics.Execute(lungs, ct)  # which refuses images on different grids
    assert statistics.GetMedian(1) < -750
    assert statistics.GetCentroid(1)[0] < statistics.GetCentroid(2)[0]  # ITK's x runs to the patient's left


def test_names_and_colours_travel_with_the_masks(tmp_path, analysis):
    save(analysis, tmp_path)
    image = nibabel.load(tmp_path / "lesions.nii.gz")
    assert np.array_equal(image.dataobj, analysis.lesions.values)
    assert b"4 pleural effusion" in image.header["descrip"].item()
    assert image.header.extensions[0].json()["1"] == {"name": "ground_glass", "colour": "#f5c518"}
    assert "2 consolidation 240 80 60 255" in (tmp_path / "lesions.ctbl").read_text()


def test_picture_masks_are_palette_images_of_each_picture_s_size(tmp_path, pictures):
    save(pictures, tmp_path)
    with Image.open(tmp_path / "lungs" / "b.png") as mask:
        assert (mask.mode, mask.size, np.unique(mask).tolist()) == ("P", (192, 142), [0, 1, 2])


def test_a_new_result_replaces_the_old_and_loses_nothing_else(tmp_path, analysis, pictures):
    (tmp_path / "report.html").write_text("mine")
    assert save(pictures, tmp_path) == ["kept-1-report.html"]
    (tmp_path / "lungs" / "a.png").write_text("corrected")
    assert save(analysis, tmp_path) == []
    (tmp_path / "lungs.nii.gz").write_text("edited")
    assert save(analysis, tmp_path) == ["kept-1-lungs.nii.gz"]
    files = contents(tmp_path)
    others = {
        name: files[name] for name in files.keys() - json.loads(files.pop("result.json"))["files"] - {"result.json"}
    }
    assert others == {"kept-1-report.html": b"mine", "lungs/a.png": b"corrected", "kept-1-lungs.nii.gz": b"edited"}


def test_a_partial_scan_is_marked_beside_its_figures(tmp_path, chest):
    save(analyze(Scan(chest.hu[:, :, 12:], chest.affine)), tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert re.search(r"<h1>[\d.]+% of the lung shown is involved†", page)
    assert re.search(r"Lung volume</th>\s*<td>[\d,]+ mL†", page)


def test_the_page_prints_in_a_browser_with_tags_as_text(tmp_path, chest, program):
    text = "<script>alert(1)</script>"
    save(
        analyze(write_dicom(tmp_path / "study", dicom_series(chest, PatientID=text, SeriesDescription=text))), tmp_path
    )
    page = (tmp_path / "report.html").read_text()
    assert "<script" not in page
    assert not re.search(r"""(src|href)=["'](?!data:)""", page)
    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    flags += ["--disable-sync", "--no-first-run", f"--user-data-dir={tmp_path / 'profile'}"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    pdf = tmp_path / "report.pdf"
    subprocess.run(
        [program("chromium"), *flags, f"--print-to-pdf={pdf}", tmp_path / "report.html"],
        check=True,
        capture_output=True,
    )
    printed = subprocess.run([program("pdftotext"), pdf, "-"], check=True, capture_output=True, text=True).stdout
    assert text in printed
    assert "of the lung is involved" in printed.split("\f")[0]
    assert printed.count("\f") <= 3


def test_a_finding_in_an_otherwise_clear_chest_is_the_headline(analysis):
    result = analysis.result
    signs = {key: sign.model_copy(update={"status": "not detected"}) for key, sign in result.signs.items()}
    involvement = result.involvement.model_copy(update={"above_noise": False})
    clear = result.model_copy(update={"signs": signs, "involvement": involvement})
    assert headline(clear) == "No measurable opacity in the lung"
    nodule = clear.model_copy(update={"signs": overrule(signs, {"nodule_or_mass": True})})
    assert headline(nodule) == "Possible nodule or mass"
