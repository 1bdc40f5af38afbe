"""The output folder of a batch: where things lie in it, and what lets a later run carry on."""

import hashlib
import json
import re
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from pulmo.errors import InputError
from pulmo.report.files import checksum_of, spare_name
from pulmo.writing import lock, require_writable, write_file, write_files

TABLE, PAGE = "cohort.csv", "cohort.html"
STUDIES, RETIRED, STATE = "studies", "retired", ".pulmo-batch"
FORMAT = 1

_DIGEST = re.compile("[0-9a-f]{20}")


def digest(*values: object) -> str:
    """A short hash of JSON values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:20]


def is_study_output(folder: Path) -> bool:
    """Whether any batch wrote this folder, even in part."""
    return bool(_DIGEST.fullmatch(folder.name)) and (folder.parent.parent / STATE).is_dir()


class Output:
    """Workers write here too, each to the files of its own job."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def of(self, study_id: str) -> Path:
        return self.folder / STUDIES / study_id

    @contextmanager
    def claimed(self, archive: Path) -> Iterator[None]:
        """Locks the folder against other runs, and refuses it if it holds another archive's results."""
        for folder in (self.folder / STATE, self.folder / STUDIES):
            require_writable(folder)
        (self.folder / STATE).mkdir(parents=True, exist_ok=True)
        rival = InputError(self.folder, "another batch is writing there", "Wait for it to end")
        with closing(lock(self.folder / STATE / "lock", rival)):
            self._require_own(archive)
            (self.folder / STUDIES).mkdir(exist_ok=True)
            remove_staging(self.folder / STATE)
            self.write_state("batch", self.read_state("batch") | {"format": FORMAT, "archive": str(archive)})
            yield

    def _require_own(self, archive: Path) -> None:
        earlier = self.read_state("batch")
        if earlier.get("format", FORMAT) > FORMAT:
            raise InputError(self.folder, "it was written by a newer Pulmo", "Upgrade Pulmo")
        owner = Path(earlier.get("archive", archive))
        if owner.exists() and not owner.samefile(archive) and any(self.folder.glob(f"{STUDIES}/*")):
            raise InputError(self.folder, f"it holds the results of {owner}", "Give each archive its own output folder")

    def require_visible(self) -> None:
        if not (self.folder / STATE).is_dir():
            raise OSError(f"{self.folder}: a worker can't see it. Mount it at the same path on every machine.")

    def read_state(self, name: str) -> dict[str, Any]:
        """Empty if it is missing or damaged, which costs no more than doing the work again."""
        try:
            return dict(json.loads((self.folder / STATE / f"{name}.json").read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def write_state(self, name: str, content: Mapping[str, object]) -> None:
        write_file(self.folder / STATE / f"{name}.json", json.dumps(content).encode())

    def retire_all_but(self, current: Collection[str]) -> int:
        """Move aside, and count, the results of studies that are gone or now fail, so none is taken for current."""
        present = filter(is_study_output, (self.folder / STUDIES).iterdir())
        stale = [each for each in present if each.name not in current]
        for folder in stale:
            (self.folder / RETIRED).mkdir(exist_ok=True)
            name = f"{RETIRED}/{folder.name}"
            folder.rename(self.folder / (spare_name(self.folder, name) if (self.folder / name).exists() else name))
        return len(stale)

    def reinstate(self, study_id: str) -> None:
        """Moves a retired result back when its study reappears, so that it needn't be analysed again."""
        if (retired := self.folder / RETIRED / study_id).is_dir() and not self.of(study_id).exists():
            retired.rename(self.of(study_id))

    def publish(self, files: Mapping[str, bytes]) -> list[str]:
        """Write the table and page. One that Pulmo didn't write, or that was edited since, is renamed, and listed."""
        state = self.read_state("batch")
        present = {name: (self.folder / name).read_bytes() for name in files if (self.folder / name).is_file()}
        own = {checksum_of(content) for content in present.values()} & set(state.get("written", ()))
        kept = {spare_name(self.folder, name): old for name, old in present.items() if checksum_of(old) not in own}
        self.write_state("batch", state | {"written": [*own, *map(checksum_of, files.values())]})
        write_files(self.folder, {**kept, **files})
        return list(kept)


def remove_staging(folder: Path) -> None:
    """Removes the temporary folders that `write_files` leaves when it is killed."""
    for leftover in folder.glob(".pulmo-*/"):
        shutil.rmtree(leftover, ignore_errors=True)
