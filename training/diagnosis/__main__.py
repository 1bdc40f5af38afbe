"""Rebuild the bundled diagnosis model: python -m training.diagnosis"""

from pulmo import models
from pulmo.diagnose.classifier import DIAGNOSIS
from training.diagnosis.cohort import cohort
from training.diagnosis.fit import METHOD, fit

model = fit(cohort())[METHOD]
model.save(models.FOLDER / DIAGNOSIS)
print(model)
