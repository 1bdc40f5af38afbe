import shutil
from dataclasses import replace

import pytest

from pulmo import InputError, analyze, models
from pulmo.datasets import description
from pulmo.diagnose import encoder
from pulmo.diagnose.classifier import load_classifier
from pulmo.diagnose.features import feature_words, features, recipe
from pulmo.segment.network import BUNDLED
from pulmo.signs import SIGNS


@pytest.fixture
def own_models(tmp_path, monkeypatch):
    """A copy of the bundled models' folder, which a test may change."""
    monkeypatch.setattr(models, "FOLDER", shutil.copytree(models.FOLDER, tmp_path / "models"))
    yield models.FOLDER
    for cached in (models.version, description.features_version):
        cached.cache_clear()


def test_a_sign_that_is_reworded_keeps_its_feature(analysis):
    result = analysis.result
    reworded = {key: sign.model_copy(update={"name": "Other words"}) for key, sign in result.signs.items()}
    found = features(analysis.scan, analysis.segmentation, result, reworded)
    assert set(load_classifier(None).features) <= set(found)
    assert feature_words("nodule_or_mass") == SIGNS["nodule_or_mass"].name.lower()
    assert feature_words("peak_response: 7") == "most abnormal areas"


def test_a_missing_feature_is_an_error(tmp_path, chest):
    model = load_classifier(None)
    replace(model, features=("tree_in_bud", *model.features[1:])).save(tmp_path / "model.pulmo")
    with pytest.raises(InputError, match="the feature 'tree_in_bud'"):
        analyze(chest, model=tmp_path / "model.pulmo")


def test_a_model_is_read_with_the_encoder_that_it_names(tmp_path, own_models, chest, analysis, monkeypatch):
    replace(load_classifier(None), kind=recipe("older")).save(tmp_path / "model.pulmo")
    with pytest.raises(InputError, match="ct/2/older"):
        analyze(chest, model=tmp_path / "model.pulmo")
    shutil.copy(own_models / f"encoder-{encoder.ENCODER}.onnx", own_models / "encoder-older.onnx")
    opened, session = [], models.onnx_session
    monkeypatch.setattr(models, "onnx_session", lambda name: opened.append(name) or session(name))
    assert analyze(chest, model=tmp_path / "model.pulmo").result.likelihoods == analysis.result.likelihoods
    assert set(opened) == {BUNDLED.file, "encoder-older.onnx"}


def test_a_new_segmenter_spares_the_classifiers_and_outdates_cached_features(own_models):
    before = description.features_version(encoder.ENCODER)
    (own_models / BUNDLED.file).write_bytes(b"other weights")
    for cached in (models.version, description.features_version):
        cached.cache_clear()
    assert load_classifier(own_models / "diagnosis.pulmo").kind == recipe()
    assert len({before, description.features_version(encoder.ENCODER), description.features_version("other")}) == 3
