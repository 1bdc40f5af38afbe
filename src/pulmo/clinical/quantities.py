"""The measurements that Pulmo knows: their names, units and limits. Lists of spellings are separated by `|`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pulmo.signs import SIGNS
from pulmo.tables.cells import YES_NO, Values, codes

Conversion = float | Callable[[Values], Values]


@dataclass(frozen=True)
class Quantity:
    label: str
    synonyms: str
    units: dict[str, Conversion]  # to Pulmo's own unit, which is the first
    possible: tuple[float, float]
    usual: tuple[float, float] | None  # tells an unstated unit from the values; None where that would be a guess
    if_stated: tuple[str, ...] = ()  # units too rare to be assumed

    @property
    def unit(self) -> str:
        return next(iter(self.units)).partition("|")[0]


_CELLS: dict[str, Conversion] = {
    "10^9/L|10e9/L|e9/L|G/L|Gpt/L|/nL|10^3/uL|10e3/uL|10^3/mm3|K/uL|K/mm3|thou/uL|1000/uL|10^9 cells/L": 1,
    "/uL|/mm3|/cumm|cells/uL|cells/mm3|cells/cumm|10^6/L": 0.001,
}
_PERCENT: dict[str, Conversion] = {"%|percent|percentage|pct|perc": 1, "fraction|L/L": 100}
_ENZYME: dict[str, Conversion] = {"U/L|IU/L|UI/L|units/L": 1, "ukat/L": 60}
_CRP: dict[str, Conversion] = {"mg/L|ug/mL": 1, "mg/dL": 10}
_PRESSURE: dict[str, Conversion] = {"mmHg": 1}
_PER_MINUTE: dict[str, Conversion] = {"/min|1/min|bpm|per minute|breaths/min|beats/min|breaths per minute|rpm": 1}
_D_DIMER: dict[str, Conversion] = {  # two fibrinogen-equivalent units (FEU) to one D-dimer unit (DDU)
    "|".join(
        spelling
        for mass, volume in (unit.split("/") for unit in units)
        for spelling in (f"{mass}/{volume} {kind}", f"{kind} {mass}/{volume}", f"{mass} {kind}/{volume}")
    ): scale * weight
    for kind, weight in (("FEU", 1), ("DDU", 2))
    for units, scale in ((("mg/L", "ug/mL"), 1), (("ng/mL", "ug/L"), 0.001))
}

# White cells: synonyms, usual count, usual percentage.
_DIFFERENTIAL = {
    "neutrophils": ("neutrophil|neutro|neut|neu|ne|neutrophile|neutrofili|anc", (0.5, 25), (30, 99)),
    "lymphocytes": ("lymphocyte|lympho|lymphs|lymph|lym|ly|lymphozyten|linfociti|alc", (0.1, 5), (2.5, 70)),
    "monocytes": ("monocyte|monos|mono|mon|mo|monozyten|monociti", (0.03, 2), (1.5, 25)),
    "eosinophils": ("eosinophil|eos|eo|eosinophile|eosinofili", (0.001, 1.5), (0.01, 15)),
    "basophils": ("basophil|basos|baso|bas|ba|basophile|basofili", (0.001, 0.3), (0.01, 3)),
}
WHITE_CELLS = tuple(_DIFFERENTIAL)

# fmt: off
QUANTITIES = {
    "age": Quantity(
        "age", "patient age|alter|età|edad|âge|idade", {"years|year|yrs|yr|y|in years": 1, "months": 1 / 12},
        (0, 122), (0, 122), ("months",)),
    "wbc": Quantity(
        "white cells", "white blood cells|white blood cell|white cells|white cell|white blood|leukocytes|leucocytes"
        "|leukocyte|leucocyte|leukozyten|leucociti|wcc", _CELLS, (0.01, 900), (0.2, 150)),
    **{name: Quantity(name, synonyms, _CELLS, (0, 900), count) for name, (synonyms, count, _) in _DIFFERENTIAL.items()},
    **{f"{name}_percent": Quantity(f"{name} (share)", "", _PERCENT, (0, 100), share, ("fraction",))
       for name, (_, _, share) in _DIFFERENTIAL.items()},
    "platelets": Quantity(
        "platelets", "platelet|plt|plts|thrombocytes|thrombozyten|piastrine", _CELLS, (1, 4000), (5, 2000)),
    "rbc": Quantity(
        "red cells", "red blood cells|red blood cell|red cells|red cell|erythrocytes|erythrozyten",
        {"10^12/L|10e12/L|T/L|Tpt/L|/pL|10^6/uL|10e6/uL|10^6/mm3|M/uL|million/uL": 1}, (0.5, 10), (0.5, 10)),
    "hemoglobin": Quantity(
        "haemoglobin", "haemoglobin|hgb|hb|hämoglobin|emoglobina", {"g/dL": 1, "g/L": 0.1, "mmol/L": 1.611},
        (1.5, 26), (4, 17)),
    "hematocrit": Quantity("haematocrit", "haematocrit|hct|hkt|pcv|hämatokrit", _PERCENT, (5, 80), (5, 80)),
    "mcv": Quantity("MCV", "mean corpuscular volume|mean cell volume", {"fL|um3": 1}, (40, 160), (40, 160)),
    "mch": Quantity(
        "MCH", "mean corpuscular hemoglobin|mean corpuscular haemoglobin", {"pg|pg/cell": 1, "fmol": 16.11},
        (10, 60), (10, 60)),
    "mchc": Quantity(
        "MCHC", "mean corpuscular hemoglobin concentration|mean corpuscular haemoglobin concentration",
        {"g/dL|g Hb/dL|%": 1, "g/L": 0.1, "mmol/L": 1.611}, (20, 50), (26, 40)),
    "crp": Quantity("CRP", "c reactive protein|c reactive prot", _CRP, (0, 1000), None),
    "hs_crp": Quantity("high-sensitivity CRP", "high sensitivity crp", _CRP, (0, 1000), None),
    "ldh": Quantity("LDH", "lactate dehydrogenase|ld", _ENZYME, (20, 50_000), (60, 5000)),
    "urea": Quantity(
        "urea", "harnstoff|urée|blood urea", {"mmol/L": 1, "mg/dL": 1 / 6.006, "g/L": 16.65}, (0.2, 150), None),
    "bun": Quantity(
        "urea nitrogen", "blood urea nitrogen|urea nitrogen", {"mmol/L": 1, "mg/dL": 1 / 2.801}, (0.2, 150), None),
    "creatinine": Quantity(
        "creatinine", "creat|crea|cr|scr|kreatinin|creatinina", {"mg/dL": 1, "umol/L": 1 / 88.42},
        (0.04, 45), (0.2, 15)),
    "d_dimer": Quantity("D-dimer", "d dimers|dd|fibrin d dimer", _D_DIMER, (0, 500), None),
    "ast": Quantity("AST", "asat|got|sgot|aspartate aminotransferase", _ENZYME, (1, 50_000), (4, 2000), ("ukat/L",)),
    "alt": Quantity("ALT", "alat|gpt|sgpt|alanine aminotransferase", _ENZYME, (1, 50_000), (4, 2000), ("ukat/L",)),
    "sodium": Quantity("sodium", "na|natrium|sodio", {"mmol/L|mEq/L": 1}, (90, 210), (90, 210)),
    "glucose": Quantity(
        "glucose", "glu|gluc|blood glucose|blood sugar", {"mg/dL": 1, "mmol/L": 18.016}, (5, 3000), (35, 700)),
    "ferritin": Quantity("ferritin", "ferritine|ferritina", {"ng/mL|ug/L": 1}, (0.5, 500_000), (0.5, 500_000)),
    "procalcitonin": Quantity("procalcitonin", "procal", {"ng/mL|ug/L": 1}, (0, 2000), (0, 2000)),
    "inr": Quantity("INR", "pt inr", {"|ratio": 1}, (0.5, 25), (0.5, 25)),
    "spo2": Quantity(
        "oxygen saturation", "sao2|o2 sat|o2 sats|o2 saturation|oxygen saturation|saturation|sats|pulse oximetry"
        "|pulse ox|spo2 room air|spo2 at room air|spo2 on room air", _PERCENT, (10, 100), (10, 100)),
    "respiratory_rate": Quantity(
        "respiratory rate", "rr|resp rate|respiration rate|respirations|breathing rate", _PER_MINUTE,
        (2, 120), (2, 120)),
    "mean_arterial_pressure": Quantity(
        "mean arterial pressure", "map|mean blood pressure|mean bp", _PRESSURE, (15, 250), (15, 250)),
    "systolic": Quantity(
        "systolic pressure", "sbp|systolic bp|systolic blood pressure|systolic pressure", _PRESSURE,
        (30, 320), (30, 320)),
    "diastolic": Quantity(
        "diastolic pressure", "dbp|diastolic bp|diastolic blood pressure|diastolic pressure", _PRESSURE,
        (10, 220), (10, 220)),
    "temperature": Quantity(
        "temperature", "temp|body temperature|oral temperature",
        {"°C|celsius|deg C|cel": 1, "°F|fahrenheit|deg F": lambda degrees: (degrees - 32) / 1.8}, (20, 46), (20, 46)),
    "gcs": Quantity("Glasgow coma scale", "glasgow coma scale|glasgow coma score|glasgow", {"|points": 1},
        (3, 15), (3, 15)),
    "comorbidities": Quantity(
        "comorbidities", "comorbidity|number of comorbidities|n comorbidities", {"|n|number": 1}, (0, 30), (0, 30)),
    "days_since_onset": Quantity(
        "days since onset", "days since symptom onset|days from onset|days of symptoms|symptom days|symptom duration"
        "|symptom onset days|onset days|days prior sx", {"days|day|d": 1}, (-14, 365), (-14, 365)),
    "viral_load": Quantity(
        "viral load", "vl", {"log10 copies/mL|log10|log copies/mL|log10/mL|log10 copies per mL|log10 cp/mL": 1,
                             "copies/mL|cp/mL": lambda copies: np.log10(np.where(copies == 0, 1, copies))},
        (0, 12), (0, 12), ("copies/mL",)),
}
# fmt: on

_SEXES = codes(
    "male|m|man|männlich|maschio|masculino|homme", "female|f|w|woman|weiblich|femmina|femenino|femme", "other|u|o|x"
)
_SWABS = codes(
    "positivo|positiv|positif|+ve",
    "negativo|negativ|négatif|-ve|undetected",
    "inconclusive|invalid|indeterminate|equivocal",
)

# Columns of words, read as 1 or 0: their synonyms, and what each word means.
CODED = {
    "sex": ("gender|patient sex|patient gender|geschlecht|sesso|sexo|sexe", _SEXES),
    "male": ("is male|sex male", YES_NO),
    "pcr": (
        "rt pcr|swab|pcr test|sars cov 2 pcr|sars cov 2 rt pcr|covid pcr|covid 19 pcr|sars cov 2 nucleic acids",
        YES_NO | _SWABS,
    ),
    "on_oxygen": ("oxygen therapy|supplemental oxygen|on o2|oxygen support", YES_NO | codes("oxygen", "air|room air")),
    **{key: (sign.synonyms, YES_NO) for key, sign in SIGNS.items()},
}

# Columns kept as text. Where a table has several, the earliest synonym wins.
TEXTS = {
    "patient_id": "pat id|patient number|patient no|id patient|to patient id|mrn|medical record number|pid|patient"
    "|subject id|subject|case id|record id|id",
    "regimen": "treatment regimen|treatment|trt|antiviral|drug|therapy",
}
