"""Every DICOM object of an analysis, as files."""

import io
import warnings

from pydicom.dataset import Dataset

from pulmo.analysis import Analysis
from pulmo.report.dicom.captures import captures
from pulmo.report.dicom.document import document
from pulmo.report.dicom.filing import Filing
from pulmo.report.dicom.measurements import measurement_report
from pulmo.report.dicom.pictures import key_pictures
from pulmo.report.dicom.segmentation import segmentation


def dicom_files(analysis: Analysis) -> dict[str, bytes]:
    """By file name. Raises `InputError` unless the scan was read from DICOM."""
    # pydicom's warnings about odd tags quote their values, which may be a patient's name.
    with warnings.catch_warnings(action="ignore"):
        result, filing, pictures = analysis.result, Filing(analysis), key_pictures(analysis)
        engine = result.versions.engine
        masks = {name: segmentation(name, each, engine, filing) for name, each in analysis.masks.items()}
        objects = {
            "report": document(result, pictures, filing),
            **{f"image-{each.InstanceNumber:02}": each for each in captures(result, pictures, filing)},
            **masks,
            "measurements": measurement_report(result, masks["lungs"], masks["lesions"], filing),
        }
        return {f"{name}.dcm": _encoded(each, filing) for name, each in objects.items()}


def _encoded(made: Dataset, filing: Filing) -> bytes:
    filing.file(made)
    made.save_as(content := io.BytesIO(), enforce_file_format=True)
    return content.getvalue()
