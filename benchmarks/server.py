"""The targets of `pulmo serve`, on loopback: python -m benchmarks.server [worklist] [upload] [viewer] [kills]

All four by default. The viewer needs Chromium, and all but the kills need an idle machine.
"""

import random
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import httpx2
import numpy as np

from benchmarks.common import print_table, seconds
from benchmarks.speed import STUDY, resliced
from harness.builders import contents
from harness.paths import DATA
from harness.serving import Server, browsing, until, zipped
from pulmo import read_scan
from pulmo.ranking import Band
from pulmo.scan.phantom import make_phantom
from pulmo.worklist.demo import as_dicom
from pulmo.worklist.schema import State, studies
from pulmo.worklist.store import Store

QUERIES = {
    "Unread, as the page opens": {"view": "unread"},
    "All": {},
    "The last page of all": {"offset": 99_950},
    "Urgent": {"view": "urgent"},
    "By pattern": {"label": "other"},
    "Search with many matches": {"search": "chest"},
    "Search for one patient": {"search": "P099999"},
    "Search without a match": {"search": "nobody"},
    "Three words, a pattern and a view": {"search": "chest family7 given", "label": "normal", "view": "read"},
}
# From the key press until the browser has painted the frame, so it includes the wait for that frame.
SCROLL = """async (count) => {
  const times = [];
  for (let step = 0; step < count; step++) {
    const started = performance.now();
    dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowDown" }));
    await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
    times.push(performance.now() - started);
  }
  return times;
}"""


def spread(milliseconds: object) -> list[str]:
    return [f"{each:.0f} ms" for each in np.percentile(milliseconds, [50, 95])]


def stored_rows(count: int) -> Iterator[dict[str, object]]:
    rng, now = random.Random(0), time.time()
    for number in range(count):
        names = {"patient_id": f"P{number:06}", "patient_name": f"Family{number % 5000}, Given{number % 300}"}
        names |= {"description": "CT chest without contrast", "accession": f"A{number:09}", "taken": "2020-04-01 12:00"}
        yield names | {
            "key": f"{number:064}",
            "search": " ".join(names.values()).casefold(),
            "state": State.READY,
            "revision": 1,
            "analysis": 1,
            "label": rng.choice(("covid19", "other", "normal")),
            "covid_probability": rng.random(),
            "involvement_percent": 50 * rng.random(),
            "reason": "Mostly ground glass, in both lungs, mainly peripheral, posterior and basal.",
            "band": rng.choices(list(Band), (1, 1, 18, 80))[0],
            **dict.fromkeys(("received_at", "rank", "read_by"), now - 10**7 * rng.random()),
        }


def worklist(folder: Path, count: int = 100_000, runs: int = 60) -> None:
    with Store(folder / "data") as store, store.writing() as db:
        db.execute(studies.insert(), list(stored_rows(count)))
    with Server(folder) as server:
        server.add(zipped(as_dicom(make_phantom(slices=12, size_px=96)[0])))  # so that the worker has started
        times = {
            name: [1000 * seconds(lambda query=query: server.listed(**query)) for _ in range(runs)]
            for name, query in QUERIES.items()
        }
    header = f"Worklist of {count:,} studies", "Median", "95th percentile"
    print_table(header, [(name, *spread(own)) for name, own in times.items()])


def upload(folder: Path, runs: int = 5) -> None:
    def plain(count: int) -> bytes:
        return zipped(contents(resliced(read_scan(STUDY), folder / str(count), count, compressed=False)))

    inputs = {
        "One picture": (min(DATA.glob("diagnosis/covid19/*/05.jpg")).read_bytes(), "slice.jpg"),
        "60 slices, zipped": (plain(60), "study.zip"),
        "133 slices, JPEG Lossless, zipped": (zipped(contents(STUDY)), "study.zip"),
        "300 slices, zipped": (plain(300), "study.zip"),
    }

    def steps_s(content: bytes, name: str) -> tuple[float, float]:
        started = time.perf_counter()
        [receipt] = server.upload(content, name).raise_for_status().json()["studies"]
        stored_s = time.perf_counter() - started
        assert server.wait(receipt["id"], pause_s=0.04)["status"] == "ready"
        ready_s = time.perf_counter() - started
        server.client.delete(f"/api/studies/{receipt['id']}").raise_for_status()  # or the next run is a duplicate
        return stored_s, ready_s

    with Server(folder) as server:
        steps_s(*inputs["One picture"])
        medians = {name: np.median([steps_s(*own) for _ in range(runs)], axis=0) for name, own in inputs.items()}
    rows = [(name, f"{len(inputs[name][0]) / 1e6:.1f}", *(f"{s:.2f} s" for s in own)) for name, own in medians.items()]
    print_table((f"Upload, median of {runs}", "MB", "On disk and acknowledged", "Result in the worklist"), rows)


def viewer(folder: Path, steps: int = 100) -> None:
    rows = []
    with Server(folder) as server, browsing(server, shutil.which("chromium")) as page:
        study = server.add(zipped(contents(STUDY)))
        loaded_s = seconds(lambda: (page.goto(f"/studies/{study['id']}"), page.wait_for_selector(".viewer.loaded")))
        for plane, first in (("axial", 15), ("coronal", 200), ("sagittal", 100)):
            page.keyboard.press(plane[0])
            page.locator(".main [type=range]").fill(str(first))
            rows.append((plane.capitalize(), *spread(page.evaluate(SCROLL, steps))))
            assert f" {first + steps} / " in page.inner_text(".main .position")
    print(f"The page and all 133 slices load in {loaded_s:.1f} s.\n")
    print_table(("Next slice, with outlines and without a GPU", "Median", "95th percentile"), rows)


def kills(folder: Path, submissions: int = 50, count: int = 20) -> None:
    """As a scanner would, the client repeats a submission only if it got no answer."""
    rng, scan = random.Random(), make_phantom(slices=16, size_px=128)[0]
    sent = {f"K{number}": list(as_dicom(scan, PatientID=f"K{number}")) for number in range(submissions)}
    doomed, unanswered, unfinished = rng.sample(list(sent)[2:], count), 0, 0

    def submit(patient: str) -> object:
        with suppress(httpx2.TransportError):
            return server.upload(zipped(sent[patient])).raise_for_status()

    def settle() -> None:
        until(lambda: not server.listed(view="pending"))

    with Server(folder) as server:
        for patient in sent:
            if patient not in doomed:
                spans_s = seconds(lambda patient=patient: submit(patient)), seconds(settle)
                continue
            # Half of the kills fall within the time of an upload, and half within that of its analysis.
            moment_s = rng.choice((rng.uniform(0, spans_s[0]), rng.uniform(spans_s[0], sum(spans_s))))
            (killer := threading.Timer(moment_s, server.stop, [True])).start()
            answer = submit(patient)
            killer.join()
            server.start()
            unanswered += not answer
            unfinished += bool(answer and server.listed(view="pending"))
            assert answer or submit(patient)
            server.client.post("/api/studies/1/analysis").raise_for_status()  # the next kill meets a warm worker
            settle()
        listed = server.listed(limit=500)
        whole = {
            each["patient_id"]
            for each in listed
            if each["status"] == "ready"
            and sorted(contents(server.data / f"studies/{each['id']}/input").values())
            == sorted(sent[each["patient_id"]])
            and server.client.get(f"/api/studies/{each['id']}/report").is_success
        }
        doubled = (
            len(listed) - len({each["patient_id"] for each in listed}) + sum(each["analysis"] > 1 for each in listed)
        )
        strays = len(list(server.data.glob("studies/*"))) - len(listed)
    header = "Submissions", "Kills", "Before the answer", "Before the result", "Lost", "Doubled", "Stray folders"
    print_table(header, [(submissions, count, unanswered, unfinished, submissions - len(whole), doubled, strays)])


if __name__ == "__main__":
    parts = {each.__name__: each for each in (worklist, upload, viewer, kills)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
