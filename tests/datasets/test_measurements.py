import numpy as np

from pulmo import analyze, save
from pulmo.datasets.measurements import ct_features


def test_results_of_either_engine_are_read(tmp_path, chest):
    results = {engine: analyze(chest, engine=engine, patient_id=engine) for engine in ("cnn", "hopfield")}
    for engine, analysis in results.items():
        save(analysis, tmp_path / engine)
    found = ct_features(tmp_path, list(results))
    assert found["ct_involvement_percent"].tolist() == [each.result.involvement.percent for each in results.values()]
    assert np.isnan(found["ct_effusion_percent"]).tolist() == [False, True]
