"""The public cohorts under Pulmo's names and units, with admission values only. `label` is the outcome."""

from functools import cache

import numpy as np
import pandas as pd

from harness.paths import DATA
from pulmo.clinical.quantities import QUANTITIES

TABLES = DATA / "tables"
UREA_PER_BUN = 1 / 2.801  # mmol/L for each mg/dL of urea nitrogen

_RED_CELLS = {"RBC": "rbc", "HGB": "hemoglobin", "HCT": "hematocrit", "MCV": "mcv", "MCH": "mch", "MCHC": "mchc"}
_WHITE_CELLS = {"NE": "neutrophils", "LY": "lymphocytes", "MO": "monocytes", "EO": "eosinophils", "BA": "basophils"}
_COMMON = {"WBC": "wbc", "PLT": "platelets", "AST": "ast", "ALT": "alt", "LDH": "ldh", "CREA": "creatinine"}


@cache
def san_raffaele() -> pd.DataFrame:
    """Emergency patients with a swab. A missing age gives the label away, so those rows go; so do children."""
    raw = pd.read_csv(TABLES / "san-raffaele.csv")
    names = {"Age": "age", "Sex": "male", "PCR": "crp", "GLU": "glucose", "NAT": "sodium"} | _RED_CELLS | _COMMON
    names |= {f"{code}T": name for code, name in _WHITE_CELLS.items()}
    names |= {code: f"{name}_percent" for code, name in _WHITE_CELLS.items()}
    table = _renamed(raw, names).assign(label=raw.target)
    return _possible(table[(table.age >= 18) & table.wbc.notna()])


@cache
def _ictcf() -> pd.DataFrame:
    patients = pd.read_excel(TABLES / "ictcf-patients.xlsx", engine="calamine")
    sheets = pd.read_excel(TABLES / "ictcf-labs.xlsx", sheet_name=[0, 1, 2, 3], engine="calamine")
    blood, chemistry, clotting, inflammation = (
        sheet.set_index("PID").loc[patients.Patient.str.split().str[1].astype(int)].reset_index()
        for sheet in sheets.values()
    )
    raw = pd.concat([patients, blood, chemistry, clotting, inflammation], axis=1)
    names = {"Age": "age", "Na": "sodium", "DD": "d_dimer", "INR": "inr", "PCT": "procalcitonin"}
    names |= {f"{code}P": f"{name}_percent" for code, name in _WHITE_CELLS.items()}
    return _renamed(raw, names | _RED_CELLS | _WHITE_CELLS | _COMMON).assign(
        male=(raw.Gender == "Male").astype(float),
        hemoglobin=raw.HGB / 10,
        mchc=raw.MCHC / 10,
        creatinine=raw.CREA / 88.42,
        glucose=raw.GLU * 18.016,
        urea=raw.BUN.fillna(raw.U),
        crp=raw.CRP.fillna(raw.HSCRP),
        morbidity=raw.Morbidity,
        positive=raw["SARS-CoV-2 nucleic acids"] == "Positive",
        mortality=raw.Mortality,
    )


def ictcf_diagnosis() -> pd.DataFrame:
    """Confirmed against control patients. The suspected, with a negative swab and a positive CT, are neither."""
    table = _ictcf().query("morbidity != 'Suspected' and age >= 18 and wbc == wbc")
    return _possible(table.select_dtypes("number").assign(label=table.positive.astype(int)))


def ictcf() -> pd.DataFrame:
    table = _ictcf().query("mortality != 'Unknown' and age >= 18")
    return _possible(table.select_dtypes("number").assign(label=(table.mortality == "Deceased").astype(int)))


@cache
def montefiore() -> pd.DataFrame:
    raw = pd.read_excel(TABLES / "montefiore.xlsx", engine="calamine")
    names = {
        "Age.1": "age", "OsSats": "spo2", "Temp": "temperature", "MAP": "mean_arterial_pressure", "Ddimer": "d_dimer",
        "Plts": "platelets", "INR": "inr", "BUN": "urea", "Creatinine": "creatinine", "Sodium": "sodium",
        "Glucose": "glucose", "AST": "ast", "ALT": "alt", "WBC": "wbc", "Lympho": "lymphocytes",
        "Ferritin": "ferritin", "CrctProtein": "crp", "Procalcitonin": "procalcitonin",
    }  # fmt: skip
    table = _renamed(raw, names).replace(0, np.nan)
    diseases = [["MI", "CHF"], ["COPD"], ["Renal Disease"], ["DEMENT"], ["CVD"], ["DM Complicated", "DM Simple"]]
    count = sum(raw[columns].any(axis=1) for columns in diseases)
    return _possible(
        table.assign(urea=table.urea * UREA_PER_BUN, crp=table.crp * 10, comorbidities=count, label=raw.Death)
    )


@cache
def stony_brook() -> pd.DataFrame:
    """Inpatients. Age is known in three bands only, and sex is left out because its absence gives death away."""
    raw = pd.read_csv(TABLES / "stony-brook.csv").query("visit_concept_name == 'Inpatient Visit'")
    loinc = {
        "8331-1": "temperature", "59408-5": "spo2", "9279-1": "respiratory_rate", "76536-2": "mean_arterial_pressure",
        "33256-9": "wbc", "751-8": "neutrophils", "731-0": "lymphocytes", "2951-2": "sodium", "1920-8": "ast",
        "1744-2": "alt", "75241-0": "procalcitonin", "48058-2": "d_dimer", "2276-4": "ferritin", "1988-5": "crp",
        "3094-0": "urea", "2160-0": "creatinine", "2345-7": "glucose",
    }  # fmt: skip
    table = _renamed(raw, {next(each for each in raw if each.startswith(code)): name for code, name in loinc.items()})
    diseases = raw[["dm_v", "cad_v", "ckd_v", "malignancies_v", "copd_v"]]
    count = (diseases == "Yes").sum(axis=1) + (raw["BMI.over30"] == True)  # noqa: E712 (it may be missing)
    return _possible(
        table.assign(
            age=raw["age.splits"].map({"[18,59]": 46, "(59,74]": 67, "(74,90]": 82}),
            urea=table.urea * UREA_PER_BUN,
            crp=table.crp * 10,
            d_dimer=table.d_dimer * 2 / 1000,
            comorbidities=count.where(diseases.notna().any(axis=1)),
            label=(raw["last.status"] == "deceased").astype(int),
        )
    )


def hospitals() -> dict[str, pd.DataFrame]:
    """The cohorts of the death model."""
    return {"Montefiore": montefiore(), "Stony Brook": stony_brook(), "iCTCF": ictcf()}


@cache
def platcov() -> pd.DataFrame:
    """One row per patient, as randomised. A day's viral load is its swabs' mean; cleared is below 2 on day 5."""
    parts = []
    for number in (1, 2):
        swabs = pd.read_csv(TABLES / f"platcov-{number}.csv")
        first = swabs.groupby("ID").first()
        loads = swabs.pivot_table("log10_viral_load", "ID", "Timepoint_ID")
        epoch = first.Epoch.clip(upper=4) if number == 1 else pd.Series(5, first.index)
        parts.append(
            pd.DataFrame(
                {
                    "regimen": first.Trt.str.lower().str.split().str[0].replace("no", "none"),
                    "set": number,
                    "epoch": epoch,  # the arms that were open stayed the same within one
                    "randomised": pd.to_datetime(first.Rand_date),
                    "age": first.Age,
                    "days_since_onset": first.Symptom_onset,
                    "viral_load": loads[0],
                    "day_5": loads[5],
                }
            )
        )
    table = pd.concat(parts).dropna(subset="day_5")
    return table.assign(label=(table.day_5 < 2).astype(int))


def _renamed(raw: pd.DataFrame, names: dict[str, str]) -> pd.DataFrame:
    return raw[list(names)].rename(columns=names).astype(float)


def _possible(table: pd.DataFrame) -> pd.DataFrame:
    """Impossible values become missing."""
    cleaned = {
        name: table[name].where(table[name].between(*QUANTITIES[name].possible)) for name in table if name in QUANTITIES
    }
    return table.assign(**cleaned).reset_index(drop=True)
