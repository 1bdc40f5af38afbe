"""The model file: a zip of `model.json` and NumPy arrays of numbers. Opening one runs no code."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from pulmo.errors import InputError, refusing_damage
from pulmo.learn.member import Member
from pulmo.learn.predictors import Fourier, Linear, Predictor, Quadratic
from pulmo.learn.trees import Trees

FORMAT, VERSION = "pulmo-model", 1
FILE_NAME = "model.pulmo"  # what is opened when a folder is given for a model
PREDICTORS: dict[str, type[Predictor]] = {"linear": Linear, "quadratic": Quadratic, "fourier": Fourier, "trees": Trees}
MAX_BYTES = 256 * 2**20  # packed or unpacked
MAX_MEMBERS = 1000
MAX_CLASSES = 100


def pack(model: Any) -> bytes:
    """The same model always gives the same bytes."""
    names = {predictor: name for name, predictor in PREDICTORS.items()}
    header = {
        "format": FORMAT,
        "version": VERSION,
        **{name: getattr(model, name) for name in ("kind", "features", "classes", "prevalence")},
        "members": [
            {"name": each.name, "form": names[type(each.predictor)], "slope": each.slope} for each in model.members
        ],
        "notes": dict(model.notes),
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        text = json.dumps(header, indent=1, allow_nan=False)
        archive.writestr(zipfile.ZipInfo("model.json"), text, zipfile.ZIP_DEFLATED)
        for number, member in enumerate(model.members):
            for folder, part in ((f"{number}", member), (f"{number}/form", member.predictor)):
                for name in part.shapes:
                    np.save(array := io.BytesIO(), getattr(part, name), allow_pickle=False)
                    archive.writestr(zipfile.ZipInfo(f"{folder}/{name}.npy"), array.getvalue(), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def unpack(path: Path) -> dict[str, Any]:
    """The fields of a `Model`."""
    path = path / FILE_NAME if path.is_dir() else path
    if not path.is_file():
        cause = "it is not a file" if path.exists() else "there is no such file"
        raise InputError(path, cause, "Give a model file that `pulmo train` wrote")
    _require_small(path, path.stat().st_size)
    with refusing_damage(path, "a Pulmo model"), zipfile.ZipFile(path) as archive:
        _require_small(path, sum(entry.file_size for entry in archive.infolist()))
        header = json.loads(archive.read("model.json"))
        _require(header["format"] == FORMAT, "another format")
        if header["version"] > VERSION:
            cause = f"it has model format {header['version']}, and this Pulmo reads format {VERSION}"
            raise InputError(path, cause, "Upgrade Pulmo, or train the model again with this version")
        features, classes = _names(header["features"]), _names(header["classes"])
        prevalence = tuple(map(float, header["prevalence"]))
        _require(2 <= len(classes) == len(prevalence) <= MAX_CLASSES, "a wrong number of classes")
        _require(all(0 < share < 1 for share in prevalence), "an impossible prevalence")
        _require(0 < len(header["members"]) <= MAX_MEMBERS, "a wrong number of members")
        members = tuple(
            _member(archive, number, entry, len(features), len(classes))
            for number, entry in enumerate(header["members"])
        )
        fields = {"kind": str(header["kind"]), "features": features, "classes": classes, "prevalence": prevalence}
        return fields | {"members": members, "notes": dict(header["notes"])}


def _member(archive: zipfile.ZipFile, number: int, entry: dict[str, Any], n_features: int, n_classes: int) -> Member:
    sizes, kind = {"k": n_classes}, PREDICTORS[entry["form"]]
    arrays = _arrays(archive, f"{number}", Member.shapes, sizes)
    predictor = kind(**_arrays(archive, f"{number}/form", kind.shapes, sizes))
    member = Member(name=str(entry["name"]), predictor=predictor, slope=float(entry["slope"]), **arrays)
    columns = member.columns
    _require(columns.dtype.kind in "iu" and ((columns >= 0) & (columns < n_features)).all(), "an unknown feature")
    _require((member.spreads > 0).all() and np.isfinite(member.slope), "an impossible scale")
    _require(predictor.is_sound(len(columns), n_classes), f"inconsistent {entry['form']}")
    return member


def _arrays(archive: zipfile.ZipFile, folder: str, shapes: dict[str, str], sizes: dict[str, int]) -> dict[str, Any]:
    arrays = {}
    for name, axes in shapes.items():
        stream = io.BytesIO(archive.read(f"{folder}/{name}.npy"))
        np.lib.format.read_magic(stream)
        shape, fortran, dtype = np.lib.format.read_array_header_1_0(stream)
        _require(dtype.kind in "iuf", f"{name} holds more than numbers")
        array = np.frombuffer(stream.read(), dtype).reshape(shape, order="F" if fortran else "C")
        expected = tuple(sizes.setdefault(axis, size) for axis, size in zip(axes, array.shape, strict=True))
        _require(array.shape == expected and np.isfinite(array).all(), f"impossible {name}")
        arrays[name] = array
    return arrays


def _names(names: list[str]) -> tuple[str, ...]:
    _require(isinstance(names, list) and all(isinstance(name, str) for name in names), "names that are not text")
    _require(0 < len(names) == len(set(names)), "missing or repeated names")
    return tuple(names)


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def _require_small(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        cause = f"it holds {size / 2**20:,.0f} MB, and a model may hold {MAX_BYTES // 2**20} MB"
        raise InputError(path, cause, "Give a model file that `pulmo train` wrote")
