"""Finds the studies in an archive of any layout."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import NamedTuple

from pulmo.batch.output import Output, digest
from pulmo.batch.survey import Part, Survey, join_path, refused, survey
from pulmo.errors import InputError
from pulmo.executors import Executor, JobLost
from pulmo.scan.files import natural_key

MAX_STUDIES = 1_000_000

_COPY_SHARE = 0.5  # two parts are copies, not halves of a study, if they share more of the smaller one's images
_SURVEYS_PER_WORKER = 8  # queued at once, since each is short


class Study(NamedTuple):
    parts: tuple[Part, ...]

    @property
    def id(self) -> str:
        """Its output folder's name. A hash: the same in every run, and it hides folder names, which may be people's."""
        first = self.parts[0]
        return digest(first.place, first.key or first.first_name)

    @property
    def place(self) -> str:
        """The path that holds it, with a count of the others if it is spread out."""
        first = self.parts[0]
        path = (
            join_path(first.place, first.first_name.rpartition("/")[2]) if first.shares_folder else first.place or "."
        )
        files = first.names.count("\0") if first.shares_folder else 0
        more, noun = (len(self.parts) - 1, "folder") if self.parts[1:] else (files, "file")
        return path + (f" (and {more} more {noun}{'s' * (more > 1)})" if more else "")


def find_studies(
    root: Path, start: str, output: Output, executor: Executor, progress: Callable[[str], object]
) -> list[Study]:
    """Everything below the folder or zip `start` of `root`, in natural order."""
    by_dicom_study, studies = defaultdict(list), []
    for count, part in enumerate(_parts(root, start, output, executor), 1):
        if part.key:
            by_dicom_study[part.key].append(part)
        else:
            studies.append(Study((part,)))
        if len(by_dicom_study) + len(studies) > MAX_STUDIES:
            raise InputError(root, f"it holds more than {MAX_STUDIES:,} studies", "Run its folders one by one")
        progress(f"Looking for studies: scans in {count:,} places")
    studies += [Study(tuple(joined)) for parts in by_dicom_study.values() for joined in _joined(parts)]
    return sorted(
        studies, key=lambda study: (natural_key(Path(study.parts[0].place)), study.parts[0].patient_id, study.id)
    )


def _parts(root: Path, start: str, output: Output, executor: Executor) -> Iterator[Part]:
    waiting = [start]
    running: deque[tuple[str, Future[Survey]]] = deque()
    retried = set()
    while waiting or running:
        while waiting and len(running) < _SURVEYS_PER_WORKER * executor.capacity:
            container = waiting.pop()
            running.append((container, executor.submit(survey, root, container, output)))
        container, future = running.popleft()
        try:
            parts, inside = future.result()
        except JobLost as loss:
            again = container not in retried
            retried.add(container)
            parts, inside = ([], [container]) if again else ([refused(container, str(loss), "Check its files")], [])
        waiting += inside
        yield from parts


class _Group(NamedTuple):
    parts: list[Part]
    images: set[str]


def _joined(parts: list[Part]) -> list[list[Part]]:
    """The parts of one DICOM study become one, the nearest folders first. A copy of it stays a study of its own."""
    if len(parts) == 1:
        return [parts]
    groups = [
        _Group([part], set(part.images.split())) for part in sorted(parts, key=lambda part: part.place.split("/"))
    ]
    for depth in range(max(part.place.count("/") for part in parts), -1, -1):
        by_ancestor: dict[str, list[_Group]] = defaultdict(list)
        for group in groups:
            near = by_ancestor["/".join(group.parts[0].place.split("/")[:depth])]
            if whole := next((each for each in near[-1:] + near[:1] if not _are_copies(each, group)), None):
                whole.parts.extend(group.parts)
                whole.images.update(group.images)
            else:
                near.append(group)
        groups = [group for near in by_ancestor.values() for group in near]
    return [group.parts for group in groups]


def _are_copies(one: _Group, other: _Group) -> bool:
    return len(one.images & other.images) > _COPY_SHARE * min(len(one.images), len(other.images))
