"""Looks into one folder or zip of an archive, and sorts its files into the parts of studies. A worker runs this."""

import os
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, NamedTuple, cast

from pulmo.batch.output import FORMAT, Output, digest, is_study_output
from pulmo.errors import InputError
from pulmo.report.files import DICOM_FOLDER
from pulmo.scan.dicom import name_key
from pulmo.scan.files import OWN_MASKS, File, is_hidden, listed, natural_key
from pulmo.scan.reading import PICTURE_SUFFIXES, VOLUME_SUFFIXES, is_dicom

MAX_FOLDER_FILES = 500_000

_OWN_OUTPUTS = {*OWN_MASKS, DICOM_FOLDER}
_DICOM_SUFFIXES = (".dcm", ".dicom", ".ima")
_UNSUPPORTED = {  # these are reported, so that no study is skipped silently
    (".zip",): ("it is a zip inside a zip", "Unpack the outer one"),
    (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".7z", ".rar"): ("it is an archive, but no zip", "Unpack it"),
    (".mha", ".mhd", ".hdr", ".mgz", ".mnc"): ("Pulmo doesn't read this format", "Convert it to NIfTI or NRRD"),
}
_NUMBERED_SLICE = re.compile(r"(.+?)[ _.(-]+(?:slice|img|image|s|z)?[ _-]?\d+\)?", re.IGNORECASE)
_IMAGE_POSITION = 0x00200032  # the last of the tags that are needed


class Part(NamedTuple):
    """Files of one study that lie in one folder. Lists are packed into strings, to save memory over millions."""

    container: str  # the folder or zip, from the archive's root
    place: str  # its path in the cohort table
    names: str = ""  # of its files within the container, separated by NULs
    stamp: str = ""  # a hash of the files' sizes and times, or of their checksums in a zip
    key: str = ""  # a hash of DICOM's patient and study; empty for other formats
    patient_id: str = ""
    person: str = ""  # a hash of id and name, which tells apart two patients with one id
    images: str = ""  # a short hash of each image, separated by spaces, to recognise copies
    refusal: str = ""
    shares_folder: bool = False  # with another study, so that the folder's name doesn't tell them apart

    @property
    def first_name(self) -> str:
        return self.names.partition("\0")[0]


class Survey(NamedTuple):
    parts: list[Part]
    containers: list[str]  # the folders and zips inside


def survey(root: Path, container: str, output: Output) -> Survey:
    output.require_visible()
    if container or not root.is_dir():
        require_mounted(root)
    path = root / container
    inside: list[str] = []
    try:
        if path.is_dir():
            files, inside = _entries(root, container)
            stamp = _change_stamp(files)
        else:
            stamp = _change_stamp([path])
        earlier = output.read_state(cache_name := f"folder-{digest(container)}")
        if earlier.get("stamp") == [FORMAT, stamp]:
            return Survey([Part(container, container + place, *rest) for place, *rest in earlier["parts"]], inside)
        if path.is_dir():
            parts = list(_parts(container, container, files))
        else:
            with listed(path) as members:
                parts = _zip_parts(container, members)
    except InputError as refusal:
        return Survey([refused(container, refusal.cause, refusal.remedy)], inside)
    except OSError as error:
        return Survey([refused(container, f"it can't be read ({error.strerror})", "Check it and its permissions")], [])
    except Exception as error:  # one odd folder must not stop the whole batch
        return Survey([refused(container, f"Pulmo failed on it ({error!r:.200})", "Please report this")], inside)
    if any(part.key for part in parts):  # only DICOM headers are slow to read
        rows = [(part.place.removeprefix(container), *part[2:]) for part in parts]
        output.write_state(cache_name, {"stamp": [FORMAT, stamp], "parts": rows})
    return Survey(parts, inside)


def require_mounted(root: Path) -> None:
    """A disk that isn't mounted looks like an empty folder, and every study would seem to be deleted."""
    with suppress(OSError), os.scandir(root) as listing:
        if any(listing):
            return
    raise OSError(f"{root}: a worker can't see the archive. Mount it at the same path on every machine.")


def refused(place: str, cause: str, remedy: str) -> Part:
    return Part(place, place, refusal=f"{cause}. {remedy}.")


def join_path(place: str, name: str) -> str:
    return "/".join(filter(None, (place, name)))


def _entries(root: Path, container: str) -> tuple[list[File], list[str]]:
    """The folder's own files, and the folders and zips in it."""
    folder = root / container
    with os.scandir(folder) as listing:
        entries = [entry for entry in listing if not is_hidden(entry.name)]
    if len(entries) > MAX_FOLDER_FILES:
        raise InputError(folder, f"it holds more than {MAX_FOLDER_FILES:,} files", "Divide them among folders")
    outputs = _earlier_outputs({entry.name for entry in entries})
    files: list[File] = []
    inside = []
    for entry in entries:
        path = folder / entry.name
        if entry.name in outputs:
            continue
        if os.path.isdir(entry):  # noqa: PTH112 (a link that can't be followed is listed as a bad file)
            if not (is_study_output(path) or (entry.is_symlink() and _links_to_ancestor(path, root))):
                inside.append(join_path(container, entry.name))
        elif entry.name.lower().endswith(".zip"):
            inside.append(join_path(container, entry.name))
        elif os.path.isfile(entry) or not os.path.exists(entry):  # noqa: PTH110, PTH113
            files.append(path)
    return sorted(files, key=natural_key), sorted(inside)


def _links_to_ancestor(link: Path, root: Path) -> bool:
    target = link.resolve()
    return any(each.resolve().is_relative_to(target) for each in link.parents if each.is_relative_to(root))


def _earlier_outputs(names: set[str]) -> set[str]:
    """The masks and DICOM objects of an earlier result in this folder, which must not be taken for studies."""
    if not {"result.json", "report.html"} <= names:
        return set()
    return {name for name in names if re.sub(r"^kept-\d+-", "", name) in _OWN_OUTPUTS}


def _zip_parts(container: str, members: list[File]) -> list[Part]:
    folders = defaultdict(list)
    for member in {_name(each): each for each in members}.values():  # a zip may list a name twice
        folders[_name(member).rpartition("/")[0]].append(member)
    outputs = {
        join_path(folder, name)
        for folder, files in folders.items()
        for name in _earlier_outputs({file.name for file in files} | _OWN_OUTPUTS)
    }
    return [
        part
        for folder, files in folders.items()
        if folder not in outputs
        for part in _parts(
            container, join_path(container, folder), [each for each in files if _name(each) not in outputs]
        )
    ]


def _name(file: File) -> str:
    return file.at if isinstance(file, zipfile.Path) else file.name


def _change_stamp(files: Iterable[File]) -> str:
    def signature(file: File) -> tuple[int, ...]:
        if isinstance(file, zipfile.Path):
            return (file.root.getinfo(file.at).CRC,)
        with suppress(OSError):
            status = file.stat()
            return status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return ()

    return digest([(_name(file), signature(file)) for file in files])


def _parts(container: str, place: str, files: list[File]) -> Iterator[Part]:
    def part(name: str, own: list[File], **identity: Any) -> Part:
        return Part(container, join_path(place, name), "\0".join(map(_name, own)), _change_stamp(own), **identity)

    by_stem, pictures, others = defaultdict(list), [], []
    for file in files:
        by_stem[stem(file.name)].append(file)
    for file in files:
        name = file.name.lower()
        if name.endswith(".nhdr"):  # its voxels lie in a file beside it
            beside = [each for each in by_stem[stem(file.name)] if not each.name.lower().endswith(VOLUME_SUFFIXES)]
            yield part(file.name, [file, *beside])
        elif name.endswith(VOLUME_SUFFIXES):
            yield part(file.name, [file])
        elif name.endswith(PICTURE_SUFFIXES):
            if not any(each.name.lower().endswith(VOLUME_SUFFIXES) for each in by_stem[stem(file.name)][:16]):
                pictures.append(file)
        elif why := next((why for suffixes, why in _UNSUPPORTED.items() if name.endswith(suffixes)), None):
            yield refused(join_path(place, file.name), *why)._replace(container=container)
        elif name != "dicomdir":
            others.append(file)

    studies = _dicom_studies(others)
    yield from (part("", own, **identity, shares_folder=len(studies) > 1) for own, identity in studies)
    if not any(identity for _, identity in studies):  # pictures beside DICOM are its previews
        yield from (part(name, own) for name, own in _picture_sets(pictures))


def stem(name: str) -> str:
    return PurePosixPath(re.sub(r"\.gz$", "", name, flags=re.IGNORECASE)).stem


def _picture_sets(pictures: list[File]) -> Iterator[tuple[str, list[File]]]:
    """A folder is one patient; but so is each TIFF stack, and each run of names like p01_1.png, p01_2.png."""
    runs = defaultdict(list)
    slices = []
    for file in pictures:
        if _is_stack(file):
            yield file.name, [file]
        else:
            slices.append(file)
            runs[found[1] if (found := _NUMBERED_SLICE.fullmatch(stem(file.name))) else ""].append(file)
    if len(runs.keys() - {""}) > 1 and len(slices) >= 2 * len(runs):
        yield from runs.items()
    elif slices:
        yield "", slices


def _is_stack(file: File) -> bool:
    if not file.name.lower().endswith((".tif", ".tiff")):
        return False
    from PIL import Image

    with suppress(Exception), warnings.catch_warnings(action="ignore"), file.open("rb") as stream:
        return getattr(Image.open(stream, formats=["TIFF"]), "is_animated", False)
    return False  # reading it will say what is wrong


def _dicom_studies(files: list[File]) -> list[tuple[list[File], dict[str, str]]]:
    """Each study's files and identity. Damaged files go with the folder's study or, failing one, by themselves."""
    studies, images, damaged = defaultdict(list), defaultdict(list), []
    for file in files:
        try:
            if not (is_dicom(file) or file.name.lower().endswith(_DICOM_SUFFIXES)):
                continue
            identity, image = _identity(file)
        except Exception:  # reading the study will say what is wrong
            damaged.append(file)
        else:
            studies[identity].append(file)
            images[identity].append(image)
    if len(studies) == 1:
        next(iter(studies.values())).extend(damaged)
    found = [
        (own, {"key": digest(who), "patient_id": who[0], "person": digest(who[:2]), "images": " ".join(images[who])})
        for who, own in studies.items()
    ]
    return [*found, (damaged, {})] if damaged and len(studies) != 1 else found


def _identity(file: File) -> tuple[tuple[str, str, str], str]:
    """Patient id, name and study; and which image of the study this is."""
    from pydicom.filereader import read_partial

    # pydicom's warnings about odd tags quote their values, which may be a patient's name.
    with warnings.catch_warnings(action="ignore"), file.open("rb") as stream:
        header: Any = read_partial(cast(BinaryIO, stream), lambda tag, *_: tag > _IMAGE_POSITION, force=True)
        patient_id, name, study, series = (
            str(header.get(keyword) or "").strip()
            for keyword in ("PatientID", "PatientName", "StudyInstanceUID", "SeriesInstanceUID")
        )
        position = _IMAGE_POSITION in header and header.get_item(_IMAGE_POSITION).value
        if not (study or position):
            raise ValueError("the header is cut short")
        image = digest(series, str(position or header.get("SOPInstanceUID")))[:8]
    # Without a study's UID, nothing says that another folder holds more of it.
    return (patient_id, name_key(name), study or str(file.parent)), image
