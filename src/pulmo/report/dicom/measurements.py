"""The figures as a structured report after TID 1500, with a group for each segment of the SEGs."""

from collections.abc import Iterator
from typing import Any

import highdicom as hd
from highdicom import sr
from pydicom.dataset import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from pulmo.labels import Label, Lesion, Side
from pulmo.report import wording
from pulmo.report.dicom import digest, terms
from pulmo.report.dicom.filing import Filing, derived_uid
from pulmo.report.dicom.text import plain
from pulmo.result import Result

_ML, _PERCENT = Code("ml", "UCUM", "milliliter"), Code("%", "UCUM", "percent")
_SCORE = Code("{score}", "UCUM", "score")
_VOLUME = codes.SCT.Volume, _ML
_MEAN_HU = codes.DCM.MeanAttenuationCoefficient, codes.UCUM.HounsfieldUnit
_INVOLVED_ML = terms.own("INVOLVED_VOLUME", "Volume of the opacities"), _ML
_INVOLVED = terms.own("INVOLVED_SHARE", "Share of the lung that is involved"), _PERCENT
_SHARE = terms.own("SHARE_OF_LUNG", "Volume relative to both lungs"), _PERCENT
_ZONE_SCORE = terms.own("ZONE_SCORE", "Zone score, 0 to 4 for each of six zones"), _SCORE
_EMPHYSEMA = terms.own("EMPHYSEMA_INDEX", "Share of the lung below -950 HU"), _PERCENT
_CUT_OFF = terms.own("COVERAGE", "Coverage"), terms.own("CUT_OFF", "Partial: the lungs are cut off")

Figures = dict[tuple[Code, Code], float | None]  # by name and unit


def measurement_report(result: Result, lungs: Dataset, lesions: Dataset, filing: Filing) -> Dataset:
    device = sr.DeviceObserverIdentifyingAttributes(derived_uid("Pulmo"), name=plain(digest.versions(result)))
    observer = sr.ObservationContext(observer_device_context=sr.ObserverContext(codes.DCM.Device, device))
    groups = [*_segment_groups(result, lungs, lesions, filing), *_region_groups(result, filing)]
    [root] = sr.MeasurementReport(observer, codes.LN.CTUnspecifiedBodyRegion, groups)
    root.ContentSequence.append(_in_words(result))
    return sr.EnhancedSR(
        [lungs, lesions, *(filing.stand_in(*instance) for instance in filing.instances)],
        root,
        is_complete=True,
        coding_schemes=[hd.coding_schemes.CodingSchemeIdentificationItem(terms.OWN_SCHEME, "Terms of Pulmo")],
        **filing.arguments("measurements"),
    )


def _segment_groups(result: Result, lungs: Dataset, lesions: Dataset, filing: Filing) -> Iterator[Any]:
    def group(label: Label, segmentation: Dataset, figures: Figures) -> Any:
        source = sr.SourceSeriesForSegmentation(filing.series_uid)
        return sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
            sr.TrackingIdentifier(filing.uid(label.key), terms.name(label)),
            referenced_segment=sr.ReferencedSegment(
                segmentation.SOPClassUID, segmentation.SOPInstanceUID, label.value, source_series=source
            ),
            finding_category=terms.category(label),
            finding_type=terms.kind(label),
            finding_sites=[sr.FindingSite(terms.site(label), terms.laterality(label))],
            **_content(result, figures),
        )

    for side in Side:
        own = result.involvement.by_side[side.key]
        yield group(side, lungs, {_VOLUME: own.lung_ml, _INVOLVED_ML: own.volume_ml, _INVOLVED: own.percent})
    # A lesion that isn't there gets no group: it would stand in the report as a finding.
    for kind in Lesion:
        amount = result.by_class.get(kind.key)
        if amount and amount.volume_ml:
            yield group(kind, lesions, {_VOLUME: amount.volume_ml, _SHARE: amount.percent})


def _region_groups(result: Result, filing: Filing) -> Iterator[Any]:
    def group(name: str, figures: Figures) -> Any:
        return sr.MeasurementsAndQualitativeEvaluations(
            sr.TrackingIdentifier(filing.uid(name), name),
            finding_sites=[sr.FindingSite(codes.SCT.Lung)],
            **_content(result, figures),
        )

    involvement, severity = result.involvement, result.severity
    whole = {_VOLUME: involvement.lung_ml, _INVOLVED_ML: involvement.volume_ml, _INVOLVED: involvement.percent}
    more = {
        _ZONE_SCORE: severity.zone_score,
        _MEAN_HU: result.lungs.mean_hu,
        _EMPHYSEMA: result.lungs.emphysema_percent,
    }
    yield group("Both lungs", whole | more)
    for name, zone in (involvement.by_zone or {}).items():
        score = (severity.zone_scores or {}).get(name)
        yield group(f"{name.replace('_', ' ').capitalize()} zone", {_INVOLVED: zone.percent, _ZONE_SCORE: score})
    chances = result.diagnosis.probabilities
    yield group("Pattern", {(_probability(name), _PERCENT): round(100 * each, 2) for name, each in chances.items()})


def _probability(class_name: str) -> Code:
    meaning = f"Probability: {wording.class_name(class_name)}"
    return terms.own(plain(f"P_{class_name}").upper()[:64], plain(meaning)[:64])


def _content(result: Result, figures: Figures) -> dict[str, Any]:
    known = [sr.Measurement(name, value, unit) for (name, unit), value in figures.items() if value is not None]
    coverage = [] if result.coverage.complete else [sr.QualitativeEvaluation(*_CUT_OFF)]
    return {"measurements": known, "qualitative_evaluations": coverage}


def _in_words(result: Result) -> sr.ContainerContentItem:
    texts = {
        terms.own("URGENT", "Urgent finding"): wording.alerts(result),
        codes.DCM.Impression: [f"{digest.headline(result)}. {wording.description(result)}", *digest.partial(result)],
        codes.DCM.Conclusion: [" ".join(wording.pattern(result, digest.mark(result))), *digest.reasons(result)],
        terms.own("SIGNS", "Signs"): digest.signs(result),
        codes.DCM.Comment: [*digest.caveats(result), result.notice],
    }
    contains = sr.RelationshipTypeValues.CONTAINS
    container = sr.ContainerContentItem(Code("C0034375", "UMLS", "Qualitative Evaluations"), False, None, contains)
    container.ContentSequence = sr.ContentSequence(
        [sr.TextContentItem(name, plain(text), contains) for name, each in texts.items() for text in each]
    )
    return container
