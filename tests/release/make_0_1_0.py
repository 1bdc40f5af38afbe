"""Has Pulmo 0.1.0 write everything that it stores, from synthetic inputs, and records what it answers with each.

It imports only from the release, whose test helpers it uses too:

    git worktree add ../pulmo-0.1.0 9bbffe6
    PYTHONPATH=../pulmo-0.1.0/src:../pulmo-0.1.0 python tests/release/make_0_1_0.py
"""

import csv
import hashlib
import json
import os
import shutil
import tarfile
import tempfile
from pathlib import Path

import cv2
import numpy as np
from pydicom import dcmread, uid
from pynetdicom import AE
from tests.service.node.peers import HERE, Archive, free_ports
from tests.service.serving import NAME, PASSWORD, Server, image, until, zipped
from typer.main import get_command

import pulmo
from pulmo.cli import app
from pulmo.learn.model import Model
from pulmo.scan.phantom import PNEUMONIA, make_phantom
from tests import builders

OUT = Path(__file__).resolve().parent / "0.1.0"
PACKED = {
    "results": ["archive", "removed.nii.gz", "labs.csv", "results", "comparison", "batch"],
    "models": ["cases", "ward.csv", "ward-results", "new.csv", "models", "evaluations"],
    "server": ["server"],
}
METHODS = {"linear": "logistic", "quadratic": "naive-bayes", "fourier": "svm", "trees": "boosting"}
LABS = {"age": 72, "sex": "M", "pcr": "positive", "days_since_onset": 3, "wbc": 5.1, "lymphocytes [%]": 12}
LABS |= {"platelets": 150, "crp [mg/L]": 140, "urea [mmol/L]": 11, "spo2": 88, "respiratory_rate": 26, "gcs": 15}
LABS |= {"comorbidities": 2}
SIGNS = {"lymph_nodes": True, "pleural_effusion": False}
NODE = """
port = {}
senders = [{{ae_title = "CT"}}]
destinations = [
    {{ae_title = "ARCHIVE", host = "{host}", port = {}}},
    {{ae_title = "OFFLINE", host = "{host}", port = {}}},
]
"""


def run(command):
    done = builders.pulmo(*command.split())
    assert done.returncode == 0, done.stderr


def phantom(lesion_scale, seed=0):
    """In steps of 50 HU, which removes the noise that would not compress."""
    patches = [patch._replace(radius_mm=patch.radius_mm * lesion_scale) for patch in PNEUMONIA if lesion_scale]
    scan = make_phantom(patches, slices=16, size_px=128, seed=seed)[0]
    return pulmo.Scan(np.where(scan.hu < -940, -1000, np.rint(scan.hu / 50) * 50).astype(np.int16), scan.affine)


def write_table(name, rows):
    with Path(name).open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def write_picture(path, pixels):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(path, pixels)


def make_results():
    for name, scan, date in (("first", phantom(0.7), "20200301"), ("second", phantom(1.2), "20200310")):
        tags = {"StudyInstanceUID": f"1.2.3.{date}", "SeriesInstanceUID": f"1.2.3.{date}.1", "StudyDate": date}
        tags |= {"FrameOfReferenceUID": f"1.2.3.{date}.2", "AccessionNumber": name, "StudyDescription": "Synthetic"}
        builders.write_dicom(Path("archive", name), builders.dicom_series(scan, **tags))
    for number in (7, 8):
        write_picture(f"archive/pictures/{number}.png", builders.windowed(scan.axial[number]))
    builders.write_nifti("archive/removed.nii.gz", scan.hu, scan.affine)
    Path("archive/damaged.nii.gz").write_bytes(b"not a scan")
    write_table("labs.csv", [{"patient_id": "P1"} | LABS | {"lymph_nodes": "yes", "pleural_effusion": "no"}])

    run("analyze archive/first --out results/cnn")
    run("analyze archive/second --out results/clinical --clinical labs.csv")
    run("analyze archive/second --out results/hopfield --engine hopfield")
    run("analyze archive/pictures --out results/pictures --patient-id P1")
    run("compare results/cnn results/clinical --out comparison")
    run("batch archive --out batch --clinical labs.csv --workers 1")
    Path("archive/removed.nii.gz").rename("removed.nii.gz")
    run("batch archive --out batch --clinical labs.csv --workers 1")
    record = Path("batch/.pulmo-batch/batch.json")
    record.write_text(record.read_text().replace(str(Path.cwd()), "FOLDER"))


def make_table_models():
    rng, rows = np.random.default_rng(0), []
    for number in range(200):
        age, crp, spo2 = int(rng.integers(30, 95)), int(rng.lognormal(4, 0.7)), int(rng.integers(82, 100))
        ward, lesion_scale = str(rng.choice(["north", "south"])), rng.uniform(0.3, 1.5)
        risk = (age - 70) / 15 + crp / 100 + (90 - spo2) / 6 + (ward == "north") + lesion_scale - 2.5
        row = {"patient_id": f"W{number}", "age": age, "sex": "MF"[number % 2], "crp [mg/L]": crp, "spo2": spo2}
        row |= {"wbc": round(rng.uniform(3, 14), 1), "ward": ward, "crp day 2": int(crp * rng.lognormal(risk / 6, 0.3))}
        rows.append(row | {"death": "yes" if risk + rng.logistic() > 0 else "no"})
        if number < 40:
            result = pulmo.analyze(phantom(lesion_scale, number), patient_id=row["patient_id"]).result
            Path(f"ward-results/W{number}").mkdir(parents=True)
            Path(f"ward-results/W{number}/result.json").write_text(result.model_dump_json())
    write_table("ward.csv", rows)
    write_table("new.csv", [*rows[:6], rows[6] | {"crp [mg/L]": "", "ward": ""}, rows[50]])

    train = "train ward.csv --outcome death --folds 2"
    for form, method in METHODS.items():
        run(f"{train} --no-compare --ignore crp*2 --method {method} --out models/{form}")
    run(f"{train} --method logistic --out models/two-stages")
    run(f"{train} --no-compare --ignore crp*2 --method logistic --ct ward-results --out models/with-ct")
    run("recalibrate ward.csv --outcome death --out models/recalibrated.pulmo")
    run("evaluate ward.csv --model models/linear --out evaluations/table")

    predictions = {}
    for name in (*METHODS, "two-stages", "two-stages/after-cycle", "with-ct", "recalibrated.pulmo"):
        run(f"predict new.csv --model models/{name} --out risks.csv" + " --ct ward-results" * (name == "with-ct"))
        predictions[name] = list(csv.DictReader(Path("risks.csv").read_text("utf-8-sig").splitlines()))
    row, python = {"age": 71, "crp": 140}, {}
    for form in METHODS:
        model = Model.load(f"models/{form}")
        python[form] = {
            "row": row,
            "equal_prior": model.predict_one(row),
            "training_prior": model.predict_one(row, prior=model.prevalence),
            "contributions": model.contributions(row, model.classes[1]),
        }
    return {"predict": predictions, "python": python}


def make_scan_models():
    """The classes overlap, so that the probabilities are far from 0 and 1 and show a change in any feature."""
    rng = np.random.default_rng(0)
    for label, scales in (("covid19", (0.7, 1.5)), ("other", (0.4, 1.2)), ("normal", (0.1, 0.7))):
        for number in range(6):
            pixels = builders.windowed(phantom(rng.uniform(*scales), rng.integers(999)).axial[rng.integers(6, 11)])
            pose = cv2.getRotationMatrix2D(rng.uniform(30, 98, 2), rng.uniform(-10, 10), rng.uniform(0.85, 1.1))
            pixels = cv2.warpAffine(pixels, pose, pixels.shape, flags=cv2.INTER_NEAREST, borderValue=int(pixels[0, 0]))
            write_picture(f"cases/{label}/{label[0]}{number}/slice.png", pixels)
    shutil.copytree("cases/covid19", "graded/severe")
    shutil.copytree("cases/normal", "graded/mild")
    run("train cases --out models/scans --method logistic --no-compare --folds 2")
    run("train graded --out models/scans-without-covid --method logistic --no-compare --folds 2")
    run("evaluate cases --model models/scans --out evaluations/scans --cache models/scans/cache")
    run("evaluate results/hopfield/lesions.nii.gz --reference results/clinical/lesions.nii.gz --out evaluations/masks")
    return {
        name: {
            study: pulmo.analyze(f"archive/{study}", model=Path("models", name)).result.diagnosis.probabilities
            for study in ("first", "pictures")
        }
        for name in ("scans", "scans-without-covid")
    }


def send(folder, port):
    scanner = AE("CT")
    scanner.add_requested_context(uid.CTImageStorage, uid.ExplicitVRLittleEndian)
    association = scanner.associate(HERE, port, ae_title="PULMO")
    for file in sorted(folder.iterdir()):
        assert association.send_c_store(dcmread(file)).Status == 0
    association.release()


def make_server():
    """Study 1 came through the node, 2 is pictures, 3 was refused, and 4 was deleted."""
    port, closed_port = free_ports(2)
    colleague = {"name": "colleague", "password": "another long password"}
    with Archive() as pacs:
        Path("node.toml").write_text(NODE.format(port, pacs.port, closed_port, host=HERE))
        with Server(Path("server"), "--dicom", "node.toml", "--quiet-period", "3") as server:

            def call(method, path, body=None):
                return server.client.request(method, f"/api/{path}", json=body).raise_for_status()

            send(Path("archive/first"), port)
            until(lambda: sum(bool(each["attempts"]) for each in server.wait(1)["deliveries"]) == 2)
            server.add(zipped(builders.contents(Path("archive/pictures"))), patient_id="P2")
            server.add(image(PatientID="P3"), "image.dcm")
            call("DELETE", f"studies/{server.add(image(PatientID='P4'), 'image.dcm')['id']}")
            call("PUT", "studies/1/clinical", LABS)
            call("PUT", "studies/1/signs", SIGNS)
            call("PUT", "studies/1/review", {"label": "other", "note": "Synthetic."})
            call("POST", "accounts", colleague)
            token, revoked = (call("POST", "tokens", {"label": label}).json() for label in ("script", "revoked"))
            call("DELETE", f"tokens/{revoked['id']}")

    with Server(Path("server")) as server:  # without the node, whose retries would change the answers
        paths = ["studies", "studies/1", "studies/2", "studies/3", "accounts", "tokens", "audit"]
        slabs = [f"studies/{each}/analyses/1/slabs/{number}" for each, number in ((1, 0), (1, 1), (2, 0))]
        files = [*slabs, "studies/1/masks/lungs.nii.gz", "studies/1/masks/lesions.nii.gz"]
        answers = {
            "logins": [{"name": NAME, "password": PASSWORD}, colleague],
            "token": token["token"],
            "revoked_token": revoked["token"],
            "sha256": {path: hashlib.sha256(call("GET", path).content).hexdigest() for path in files},
            "manifest": call("GET", "manifest.csv").text.replace(str(Path.cwd()), "FOLDER"),
            "json": {path: call("GET", path).json() for path in paths},
        }
    # These take 3 MB, and the server makes both again: at its start, and when it sends.
    Path("server/data/spare").unlink()
    shutil.rmtree("server/data/studies/1/analysis-1/dicom")
    return answers


def write_interface():
    commands = {
        name: sorted(option for each in command.params for option in each.opts + each.secondary_opts if "--" in option)
        for name, command in get_command(app).commands.items()
    }
    with Server(Path("empty")) as server:
        paths = server.client.get("/openapi.json").json()["paths"]
    routes = {
        f"{method} {path}": [each["name"] for each in call.get("parameters", [])]
        for path, calls in paths.items()
        for method, call in calls.items()
    }
    (OUT / "interface.json").write_text(json.dumps({"commands": commands, "routes": routes}, indent=1) + "\n")


def pack(name, paths):
    def without_owner(entry):
        if entry.isfile():
            assert os.fsencode(Path.cwd()) not in Path(entry.name).read_bytes(), entry.name
        return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(OUT / f"{name}.tar.xz", "w:xz", preset=9) as archive:
        for path in paths:
            archive.add(path, filter=without_owner)


def main():
    assert pulmo.__version__ == "0.1.0", "Put the release's src/ on PYTHONPATH."
    os.environ["PYTHONPATH"] = str(Path(pulmo.__file__).resolve().parents[1])
    OUT.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_interface()
        make_results()
        answers = make_table_models() | {"diagnose": make_scan_models(), "server": make_server()}
        (OUT / "answers.json").write_text(json.dumps(answers, indent=1) + "\n")
        for name, paths in PACKED.items():
            pack(name, paths)


if __name__ == "__main__":
    main()
