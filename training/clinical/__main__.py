"""Rebuild the bundled blood, death and clearance models: python -m training.clinical"""

import argparse
from pathlib import Path

from pulmo import models
from pulmo.clinical.blood import CHEMISTRY_MODEL, COUNT_MODEL
from pulmo.clinical.clearance import MODEL as CLEARANCE_MODEL
from pulmo.clinical.death import MODEL as DEATH_MODEL
from training.clinical import blood, clearance, cohorts, death

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--out", type=Path, default=models.FOLDER, help="a folder")
folder = parser.parse_args().out

for file_name, model in {
    COUNT_MODEL: blood.train(cohorts.san_raffaele(), cohorts.ictcf_diagnosis(), with_chemistry=False),
    CHEMISTRY_MODEL: blood.train(cohorts.san_raffaele(), cohorts.ictcf_diagnosis(), with_chemistry=True),
    DEATH_MODEL: death.train(list(cohorts.hospitals().values())),
    CLEARANCE_MODEL: clearance.train(cohorts.platcov()),
}.items():
    model.save(folder / file_name)
    print(f"{folder / file_name}: {model}")
