"""The report as a PDF, and as the DICOM document that carries it."""

import highdicom as hd
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.sr.codedict import codes

from pulmo.report import wording
from pulmo.report.dicom import digest
from pulmo.report.dicom.filing import Filing
from pulmo.report.dicom.paper import BAD, Paper
from pulmo.report.dicom.pictures import LEGEND, Picture
from pulmo.result import Result

_TITLE = "Pulmo chest CT report (research)"


def document(result: Result, pictures: list[Picture], filing: Filing) -> Dataset:
    pdf = report_pdf(result, pictures)
    carrier = hd.SOPClass(
        filing.study_uid, sop_class_uid=uid.EncapsulatedPDFStorage, modality="DOC", **filing.arguments("report")
    )
    carrier.ConversionType, carrier.AcquisitionDateTime = "WSD", None
    carrier.BurnedInAnnotation = "YES"  # the patient's id and the study's date
    carrier.DocumentTitle, carrier.VerificationFlag = _TITLE, "UNVERIFIED"
    carrier.ConceptNameCodeSequence = [hd.sr.CodedConcept.from_code(codes.LN.DiagnosticImagingReport)]
    carrier.SourceInstanceSequence = filing.references()
    carrier.MIMETypeOfEncapsulatedDocument = "application/pdf"
    carrier.EncapsulatedDocument, carrier.EncapsulatedDocumentLength = pdf, len(pdf)
    return carrier


def report_pdf(result: Result, pictures: list[Picture]) -> bytes:
    date = result.source.series.date if result.source.series else None
    patient = f"Patient {result.patient_id}" if result.patient_id else "No patient id"
    header = "  |  ".join(filter(None, (patient, date, f"{result.grid.shape[0]} slices")))
    paper = Paper(header, (result.notice, digest.versions(result)))
    paper.paragraphs(wording.alerts(result), 13, BAD, bold=True)
    paper.paragraphs([digest.headline(result)], 19, bold=True)
    paper.paragraphs([wording.description(result)], 11)
    paper.paragraphs(digest.partial(result), bold=True)
    paper.heading("Pattern")
    verdict, *more = digest.pattern(result)
    paper.paragraphs([verdict], bold=True)
    paper.paragraphs([*more, *digest.reasons(result)])
    paper.heading("Measurements")
    paper.table(digest.amounts(result))
    paper.table(digest.zones(result))
    paper.legend({name.replace("_", " "): colour for name, colour in LEGEND.items()})
    paper.pictures([(each.caption, each.image) for each in pictures])
    paper.heading("Signs")
    paper.paragraphs(digest.signs(result))
    paper.heading("Caveats")
    paper.paragraphs(digest.caveats(result))
    return paper.pdf(_TITLE)
