"""Rebuild the bundled diagnosis model, which a new segmentation model calls for: python -m training.diagnosis"""

from pulmo import models
from pulmo.diagnose.opinion import DIAGNOSIS
from training.diagnosis.cohort import cohort
from training.diagnosis.fit import METHOD, fit

model = fit(cohort())[METHOD]
model.save(models.FOLDER / DIAGNOSIS)
print(model)
