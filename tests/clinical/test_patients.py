import numpy as np
import pytest

from pulmo.clinical.features import features, named_features
from pulmo.clinical.headers import header_key, meaning
from pulmo.clinical.patients import read_patient
from pulmo.clinical.quantities import CODED, QUANTITIES, SIGNS, TEXTS
from pulmo.errors import InputError


@pytest.mark.parametrize(
    ("header", "cell", "name", "value"),
    [
        ("CRP (mg/dL)", "5", "crp", 50),
        ("C-reactive protein (CRP) [mg/L]", "5", "crp", 5),
        ("crp_mg_dl", "5", "crp", 50),
        ("PCR (mg/L)", "61.9", "crp", 61.9),
        ("hs-CRP mg/L", "3", "crp", 3),
        ("BUN [mg/dL]", "28", "urea", 10),
        ("Urea [mg/dL]", "60", "urea", 10),
        ("D-dimer (ng/mL DDU)", "500", "d_dimer", 1),
        ("D-Dimer FEU [µg/ml]", "1.5", "d_dimer", 1.5),
        ("Serum creatinine (μmol/L)", "88.4", "creatinine", 1),
        ("creatinine", "88.4", "creatinine", 1),
        ("Hb", "135", "hemoglobin", 13.5),
        ("WBC count (x 10⁹/L)", "7", "wbc", 7),
        ("Leukocytes", "7000", "wbc", 7),
        ("PLT [K/uL]", "250", "platelets", 250),
        ("Temp", "98.6", "temperature", 37),
        ("SpO2 (%)", "0.95", "spo2", 95),
        ("hematocrit", "0.42", "hematocrit", 42),
        ("viral_load [copies/mL]", "1e6", "viral_load", 6),
        ("Age at admission", "039Y", "age", 39),
        ("age", "6 months", "age", 0.5),
        ("age", "60-70", "age", 65),
        ("Gender", "F", "male", 0),
        ("RT-PCR", "Not detected.", "pcr", 0),
        ("On oxygen (1=yes)", "1", "on_oxygen", 1),
        ("comorbidities", "2+", "comorbidities", 2),
    ],
)
def test_a_column_arrives_in_pulmos_name_and_unit(read, header, cell, name, value):
    assert read(f"id,{header}\nA,{cell}\n")[name][0] == pytest.approx(value, rel=1e-3)


def test_every_spelling_leads_to_its_own_name_and_unit():
    synonyms = (
        {name: each.synonyms for name, each in QUANTITIES.items()} | {n: s for n, (s, _) in CODED.items()} | TEXTS
    )
    for name, spellings in synonyms.items():
        assert {meaning(each).name for each in [name, *spellings.split("|")] if each} == {name}
    for name, quantity in QUANTITIES.items():
        for unit in quantity.units:
            found = {
                meaning(f"{name.removesuffix('_percent')} [{each}]")[:2] for each in unit.split("|") if header_key(each)
            }
            assert found == {(name, unit)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("crp\n150", r"'crp' has no unit.*'crp \[mg/L\]' or 'crp \[mg/dL\]'"),
        ("Urea\n30", r"'Urea' has no unit.*urea nitrogen is 'bun"),
        ("d_dimer [ng/mL]\n500", "FEU or DDU"),
        ("crp [g]\n1", "unknown unit 'g'"),
        ("hemoglobin\n8.4", r"g/dL.*mmol/L"),
        ("PCR\n61.9\n1", "no swab result"),
        ("PCR\n1", "no swab result"),
        ("eosinophils\n0.2", "counts or percentages"),
        ("wbc,neutrophils,lymphocytes\n8,0.7,0.2", "counts or percentages"),
        ("lymphocytes [%]\n0.2", "percentages or fractions"),
        ("wbc [10^9/L]\n2900\n8000\n7", r"row 2, column 'wbc \[10\^9/L\]': '2900' is impossible"),
        ("viral_load\n28", "impossible"),
        ("on_oxygen\n1\n2", "holds codes"),
        ("age,Age\n50,60", "disagrees"),
        ("crp,bun\n1,20", "'crp' has no unit.*Also, column 'bun'"),
    ],
)
def test_what_could_be_misread_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "wbc,neutrophils,lymphocytes,eosinophils\n8,6,1.2,0.08",
        "wbc,neutrophils,lymphocytes,eosinophils\n8,75,15,1",
        "wbc,neutrophils,lymphocytes,eosinophils\n8000,6000,1200,80",
        "wbc,NEUT%,%Lymph,Eos (%)\n8,75,15,1",
        "wbc,NEUT%,LYM%,EO%\n8,0.75,0.15,0.01",
        "wbc,NEUT#,lymphocytes,Absolute eosinophil count\n8,6,15%,0.08",
        "wbc,neutrophils,lymphocytes,eosinophils\nG/L,%,(%),/uL\n8,75,15,80",
    ],
)
def test_counts_and_percentages_agree(read, text):
    table = read(text)
    assert [table[name][0] for name in ("neutrophils", "lymphocytes", "eosinophils")] == pytest.approx([6, 1.2, 0.08])


def test_a_bad_value_is_taken_out_and_named_by_row_and_column(read):
    table = read("Ward 3\nid,SpO2,age,wbc,LYM#\nA,95,40,5,1\n\nB,250,old,5,30\nC,90,50,5,1")
    assert np.isnan([table[name][1] for name in ("spo2", "age", "lymphocytes")]).all()
    assert table.problems_by_row() == {
        1: [
            "row 5, column 'SpO2': '250' is impossible in % (possible: 10 to 100 %)",
            "row 5, column 'age': 'old' is not a number",
            "row 5, column 'lymphocytes': 30 is impossible with 5 white cells in all",
        ]
    }


def test_a_bound_stays_on_its_side(read):
    table = read("age,gcs\n<18,<15")
    assert 17.9 < table["age"][0] < 18
    assert 14.9 < table["gcs"][0] < 15


def test_a_dash_is_negative_only_beside_a_plus(read):
    assert read("id,pcr\nA,+\nB,-")["pcr"].tolist() == [1, 0]
    assert np.isnan(read("id,pcr\nA,positive\nB,-")["pcr"][1])


@pytest.mark.parametrize("codes", ["1\n0", "M\nM\nH"])
def test_coded_sex_is_left_out_with_a_note(read, codes):
    table = read(f"sex\n{codes}")
    assert "male" not in table.values
    assert "Write male or female" in table.notes[0]


def test_one_patient_is_found_by_id_with_the_readers_signs(saved):
    path = saved("id,Patient ID,age,Lymph nodes,edema,cavity\n1,007,50,no,,\n2,7,60,Yes,absent,not assessed")
    patient = read_patient(path, "7")
    assert patient.table["age"].tolist() == [60]
    assert patient.signs == {"lymph_nodes": True, "oedema": False}


def test_every_sign_can_be_entered(saved):
    path = saved(f"patient_id,{','.join(SIGNS)}\nA{',yes' * len(SIGNS)}")
    assert read_patient(path, "A").signs == dict.fromkeys(SIGNS, True)


@pytest.mark.parametrize(
    ("text", "patient_id", "message"),
    [
        ("patient_id,age\nB,50", "A", "no row has the scan's patient id 'A'"),
        ("patient_id,age\nA,50", None, "--patient-id"),
        ("sex,age\nm,50", "A", "never matched by position"),
        ("patient_id,age\nA,50\nA,51", "A", "rows 2 and 3"),
        ("patient_id,age\nA,500\nB,51\nC,52", "A", "row 2, column 'age'"),
        ("patient_id,cavity\nA,2", "A", "holds codes"),
    ],
)
def test_a_doubtful_match_is_refused(saved, text, patient_id, message):
    with pytest.raises(InputError, match=message):
        read_patient(saved(text), patient_id)


def test_a_rare_kind_of_yes_makes_a_category(read):
    found = features(read("id,failure\n" + "A,No\n" * 95 + "B,HFpEF\n" * 5))
    assert {name: values.sum() for name, values in found.items()} == {"failure=hfpef": 5, "failure=no": 95}


def test_unknown_columns_become_features_and_come_back_by_name(read):
    rows = "".join(f"P{n},50,{n}.5,{'AB'[n % 2]},{'yn'[n % 2]},{n},name {n},no\n" for n in range(12))
    table = read("id,age,Score,Ward,Smoker,CRP,Name,Died\n" + rows, lenient=True)
    found = features(table)
    assert list(found) == ["age", "score", "ward=a", "ward=b", "smoker", "crp (as given)", "died"]
    again, problems = named_features(read("ward,score,crp [mg/L]\nb,2,1\n,high,1\nC,1,1"), found)
    assert list(again) == ["score", "ward=a", "ward=b"]
    assert again["ward=b"] == pytest.approx([1, np.nan, 0], nan_ok=True)
    assert problems == {1: "row 3, column 'score': it is not a number"}
