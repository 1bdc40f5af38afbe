"""Runs the manual's examples, on synthetic inputs that have the names which it uses."""

import os
import re
import shlex
import shutil
import subprocess
import textwrap
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
from typer.main import get_command

import pulmo
from harness.builders import contents
from harness.paths import ROOT
from harness.peers import free_ports
from harness.serving import Server, zipped
from pulmo.cli import app
from tests.release.frozen import read_rows, run, unpack

PAGES = {page.name: page.read_text() for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
COMMANDS = get_command(app).commands
CODE = re.compile(r"^```(\w*)\n(.*?)^```|(?<=\n\n)((?: {4}[^\n]*\n+)+)|`([^`]+)`", re.MULTILINE | re.DOTALL)
QUICK_TRAINING = ["--method", "logistic", "--folds", "2", "--no-compare"]
NEEDS_OTHER_MACHINES = {"--host", "--scheduler"}
COPIES = {
    "archive/first": ["STUDY", "study", "BEFORE", "march"],
    "archive/second": ["AFTER"],
    "results/clinical": ["april-result"],
    "cases": ["other-hospital"],
    "ward.csv": ["outcomes.csv"],
    "new.csv": ["today.csv", "TABLE"],
    "results/hopfield/lesions.nii.gz": ["masks/a.nii.gz"],
    "results/clinical/lesions.nii.gz": ["true-masks/a.nii.gz"],
}


def examples(text):
    """The page's `pulmo` commands, as lists of words, and its Python, as text, in their order."""
    for language, fenced, indented, inline in CODE.findall(text):
        block = fenced or textwrap.dedent(indented)
        if language == "python" or block.startswith(("from ", "import ")) or re.match(r"pulmo\.\w+\(", inline):
            yield block or inline
        for line in block.replace("\\\n", "").splitlines() or [inline] * (" --out " in inline):
            if line.startswith("pulmo "):
                yield shlex.split(re.sub(r"[][]", "", line), comments=True)[1:]


EXAMPLES = {page: found for page, text in PAGES.items() if (found := list(examples(text)))}


def block_with(page, text):
    return next(fenced for _, fenced, *_ in CODE.findall(PAGES[page]) if text in fenced)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = unpack(tmp_path_factory.mktemp("manual"), "results", "models")
    for source, names in COPIES.items():
        for name in names:
            (folder / name).parent.mkdir(exist_ok=True)
            (shutil.copytree if (folder / source).is_dir() else shutil.copy)(folder / source, folder / name)
    for unused in ("results", "batch", "models", "ward-results", "archive/second"):
        shutil.rmtree(folder / unused)
    ward = pd.read_csv(folder / "ward.csv").rename(columns={"death": "died"})
    for name in ("ward.xlsx", "admissions.xlsx"):
        ward.to_excel(folder / name, index=False)
    return folder


@pytest.fixture
def workplace(inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "work"))


def python_names():
    """What the manual's Python takes as given."""
    ward = pd.read_csv("ward.csv")
    names = {"pulmo": pulmo, "path": "study", "folder": "saved", "analysis": pulmo.analyze("study")}
    outcomes = ward["death"].map({"yes": "died", "no": "survived"})
    return names | {
        "ages": ward["age"],
        "crps": ward["crp [mg/L]"],
        "outcomes": outcomes,
        "patients": ward["patient_id"],
    }


def fill_folder(words):
    """FOLDER is an archive on one page, and holds patterns on another."""
    Path("FOLDER").mkdir()
    if "--patterns" in words:
        for name, grey in (("healthy.png", 85), ("covid-ground-glass-1.png", 135), ("covid-consolidation.png", 230)):
            cv2.imwrite(f"FOLDER/{name}", np.full((20, 20), grey, np.uint8))
    else:
        shutil.copytree("study", "FOLDER/study")


def serve(words):
    """On free ports, in place of the manual's."""
    node_port, pacs_port = free_ports(2)
    settings = block_with("dicom.md", "ORTHANC").replace("4242", str(pacs_port))
    Path("node.toml").write_text(f"port = {node_port}\n{settings}")
    server = Server(Path.cwd())
    server.options = words[1:]
    server.start().stop()
    server.client.close()
    assert "/setup?token=" in server.said


@pytest.mark.usefixtures("workplace")
@pytest.mark.parametrize("page", EXAMPLES)
def test_the_examples_run(page):
    for example in EXAMPLES[page]:
        if isinstance(example, str):
            exec(compile(example, page, "exec"), python_names())
        elif NEEDS_OTHER_MACHINES & set(example):
            assert COMMANDS[example[0]].make_context(example[0], example[1:]).params
        elif example[0] == "serve":
            serve(example)
        else:
            if "FOLDER" in example:
                fill_folder(example)
            run(example + QUICK_TRAINING * (example[0] == "train" and "--method" not in example))
            assert "--out" not in example or Path(example[example.index("--out") + 1]).exists()


def test_each_kind_of_example_is_found():
    assert ["batch", "FOLDER", "--out", "DIR"] in EXAMPLES["README.md"]
    assert ["train", "cases/", "--out", "mine"] in EXAMPLES["training.md"]
    assert ["compare", "BEFORE", "AFTER", "--out", "DIR"] in EXAMPLES["follow-up.md"]
    for page in ("README.md", "analysis.md", "clinical-tables.md", "swarm.md"):
        assert any(isinstance(each, str) for each in EXAMPLES[page])


def test_the_commands_and_options_that_the_text_names_exist():
    spans = {span for text in PAGES.values() for *_, span in CODE.findall(text) if re.match(r"pulmo \w", span)}
    assert spans
    for span in spans:
        _, name, *words = span.split()
        options = {option for each in COMMANDS[name].params for option in each.opts + each.secondary_opts}
        assert {word for word in words if word.startswith("--")} <= options, span


@pytest.mark.usefixtures("workplace")
def test_the_api_example_runs(program):
    program("curl")
    Path("study.zip").write_bytes(zipped(contents(Path("study"))))
    with Server(Path.cwd()) as server:
        token = server.client.post("/api/tokens", json={"label": "manual"}).json()["token"]
        script = block_with("server.md", "api()").replace("http://127.0.0.1:8000", server.url)
        script = re.sub(
            r"^(api studies/1) .*", r"""until \1 | grep '"status":"ready"'; do sleep 0.1; done""", script, flags=re.M
        )
        environment = os.environ | {"PULMO_TOKEN": token, "no_proxy": "*"}
        subprocess.run(["bash", "-ec", script], env=environment, check=True, timeout=180)
    assert [row["class"] for row in read_rows("manifest.csv")] == ["covid19"]
