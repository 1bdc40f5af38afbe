import re

import pytest

from harness.paths import ROOT

FOLDERS = ["src", "harness", "training", "benchmarks", "tests"]


@pytest.mark.parametrize("folder", FOLDERS[:-1])
def test_a_folder_imports_only_those_before_it(folder):
    later = "|".join(FOLDERS[FOLDERS.index(folder) + 1 :])
    files = list((ROOT / folder).rglob("*.py"))
    assert files
    assert not [file for file in files if re.search(rf"^\s*(from|import) ({later})\b", file.read_text(), re.M)]
