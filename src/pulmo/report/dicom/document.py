"""The report as a PDF, and as the DICOM document that carries it."""

import highdicom as hd
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.sr.codedict import codes

from pulmo.report import wording
from pulmo.report.dicom import digest, pdf
from pulmo.report.dicom.filing import Filing
from pulmo.report.dicom.pictures import LEGEND, Picture
from pulmo.result import Result

_TITLE = "Pulmo chest CT report (research)"


def document(result: Result, pictures: list[Picture], filing: Filing) -> Dataset:
    content = report_pdf(result, pictures)
    carrier = hd.SOPClass(
        filing.study_uid, sop_class_uid=uid.EncapsulatedPDFStorage, modality="DOC", **filing.arguments("report")
    )
    carrier.ConversionType, carrier.AcquisitionDateTime = "WSD", None
    carrier.BurnedInAnnotation = "YES"  # the patient's id and the study's date
    carrier.DocumentTitle, carrier.VerificationFlag = _TITLE, "UNVERIFIED"
    carrier.ConceptNameCodeSequence = [hd.sr.CodedConcept.from_code(codes.LN.DiagnosticImagingReport)]
    carrier.SourceInstanceSequence = filing.references()
    carrier.MIMETypeOfEncapsulatedDocument = "application/pdf"
    carrier.EncapsulatedDocument, carrier.EncapsulatedDocumentLength = content, len(content)
    return carrier


def report_pdf(result: Result, pictures: list[Picture]) -> bytes:
    patient = f"Patient {result.patient_id}" if result.patient_id else "No patient id"
    header = "  |  ".join(filter(None, (patient, result.source.date, f"{result.grid.shape[0]} slices")))
    verdict, *more = wording.pattern(result, digest.mark(result))
    legend = {name.replace("_", " "): colour for name, colour in LEGEND.items()}
    body = [
        *pdf.paragraphs(wording.alerts(result), 13, pdf.ALERT, bold=True),
        *pdf.paragraphs([digest.headline(result)], 19, bold=True),
        *pdf.paragraphs([wording.description(result)], 11),
        *pdf.paragraphs(digest.partial(result), bold=True),
        pdf.heading("Pattern"),
        *pdf.paragraphs([verdict], bold=True),
        *pdf.paragraphs([*more, *digest.reasons(result)]),
        pdf.heading("Measurements"),
        *(pdf.table(rows) for rows in (digest.amounts(result), digest.zones(result)) if rows),
        *pdf.pictures([(each.caption, each.image) for each in pictures], legend),
        pdf.heading("Signs"),
        *pdf.paragraphs(digest.signs(result)),
        pdf.heading("Caveats"),
        *pdf.paragraphs(digest.caveats(result)),
    ]
    return pdf.build(_TITLE, header, (result.notice, digest.versions(result)), body)
