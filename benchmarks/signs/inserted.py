"""How many inserted findings each sign finds: python -m benchmarks.signs.inserted [COPIES [FINDING ...]]"""

import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.common import print_table
from benchmarks.signs.insertion import INSERTS, WHOLE_CHEST, Insert, Inserted, insert
from benchmarks.signs.real import read_signs
from harness.paths import DATA
from pulmo.measure.signs import Findings, Sign
from pulmo.measure.signs.chest import Chest
from pulmo.scan.reading import read_scan
from pulmo.scan.segmentation import Segmentation
from pulmo.scan.types import Scan
from pulmo.segment import cnn
from pulmo.signs import SIGNS

NIFTI = "normal", "pneumonia", "cancer-sharp-kernel", "covid-ge", "nodules"
STUDIES = [DATA / "studies" / name for name in ("covid-siemens-dicom", *(f"{name}.nii.gz" for name in NIFTI))]
CONTEXT_MM = 15


class Host(NamedTuple):
    scan: Scan
    masks: Segmentation
    findings: Findings
    signs: dict[str, Sign]


@cache
def host(path: Path) -> Host:
    scan = read_scan(path)
    masks = cnn.segment(scan)
    return Host(scan, masks, *read_signs(scan, masks))


def segment_again(own: Host, new: Inserted) -> Segmentation:
    """The network reads the changed slices, with some around them; the others keep their masks."""
    masks, spacing = {name: values.copy() for name, values in own.masks.maps.items()}, own.scan.spacing
    if spacing:
        context = int(CONTEXT_MM / spacing.slice_mm) + 1
        read = slice(max(0, new.changed.start - context), new.changed.stop + context)
        part = Scan(new.scan.axial[read].T, np.diag([-spacing.column_mm, -spacing.row_mm, spacing.slice_mm, 1]))
    else:
        read = new.changed
        part = replace(new.scan, hu=new.scan.hu[read], pictures=new.scan.pictures[read])
    for name, answer in cnn.segment(part).maps.items():
        masks[name][new.changed] = answer[new.changed.start - read.start : new.changed.stop - read.start]
    return Segmentation(**masks)


def shows(findings: Findings, finding: Insert, new: Inserted, chest: Chest) -> bool:
    """Whether the sign was seen within the finding, and on its side."""
    site = new.sites[0]
    return finding.sign in findings.found and any(
        new.changed.start <= spot.slice < new.changed.stop
        and spot.side == site.side
        and np.hypot(spot.row - site.row, spot.column - site.column) * chest.pixel_mm[site.slice, 0] <= finding.reach_mm
        for spot in findings.found[finding.sign].spots
    )


def trials(finding: Insert, paths: list[Path], copies: int) -> Iterator[tuple[Path, bool]]:
    """Only in hosts where the sign can be assessed, and where it was not there already."""
    whole = finding.sign in WHOLE_CHEST
    allowed = ("not detected",) if whole else ("not detected", "present")
    paths = [path for path in paths if host(path).signs[finding.sign].status in allowed]
    for seed, path in zip(range(3 * copies), cycle(paths)):
        own = host(path)
        chest = Chest.of(own.scan, own.masks)
        try:
            new = insert(own.scan, own.masks, finding, seed)
        except LookupError:
            continue
        if whole or not shows(own.findings, finding, new, chest):
            findings, signs = read_signs(new.scan, segment_again(own, new))
            yield path, signs[finding.sign].status == "present" and (whole or shows(findings, finding, new, chest))
            if not (copies := copies - 1):
                return


def cell(results: list[tuple[Path, bool]]) -> str:
    if missed := Counter(path.name.split(".")[0] for path, is_found in results if not is_found):
        print("missed in", dict(missed), file=sys.stderr)
    return f"{len(results) - missed.total()} of {len(results)}" if results else "not assessed"


def main(copies: str = "12", *keys: str) -> None:
    hosts = STUDIES, sorted((DATA / "diagnosis" / "normal").iterdir())
    findings = [INSERTS[key] for key in keys or INSERTS]
    rows = (
        (SIGNS[each.sign].name, each.words, *(cell(list(trials(each, paths, int(copies)))) for paths in hosts))
        for each in findings
    )
    print_table(("Sign", "Inserted finding", "Found in studies", "Found in pictures"), rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
