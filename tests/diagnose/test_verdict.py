import pytest
from hypothesis import given
from hypothesis import strategies as st

from pulmo import InputError
from pulmo.diagnose.likelihoods import CLASSES, Likelihoods, full_prior
from pulmo.diagnose.verdict import diagnose, rsna_category
from pulmo.measure.signs import Sign
from pulmo.signs import SIGNS

TYPICAL = ("ground_glass", "bilateral", "peripheral")


@pytest.fixture(scope="module")
def verdict(analysis):
    def call(likelihoods, present=(), prior=None, shows_enough=True):
        signs = {
            key: Sign(name=sign.name, status="present" if key in present else "not detected")
            for key, sign in SIGNS.items()
        }
        involvement = analysis.result.involvement.model_copy(update={"above_noise": "ground_glass" in present})
        given = Likelihoods(by_class=dict(zip(CLASSES, likelihoods, strict=True)))
        return diagnose(given, full_prior(prior, CLASSES), involvement, signs, shows_enough)

    return call


@pytest.mark.parametrize("finding", ["ground_glass", "nodule_or_mass", "pleural_effusion", "pneumothorax", "embolism"])
def test_a_chest_with_a_finding_is_never_normal(verdict, finding):
    assert verdict((0.01, 0.01, 0.98)).label == "normal"
    withheld = verdict((0.01, 0.01, 0.98), [finding])
    assert withheld.label == "indeterminate"
    assert SIGNS[finding].name.lower() in withheld.withheld_because


def test_weak_partial_and_unsupported_evidence_is_indeterminate(verdict):
    assert verdict((0.95, 0.04, 0.01), TYPICAL).label == "covid19"
    assert verdict((0.95, 0.04, 0.01)).label == "indeterminate"
    assert verdict((0.5, 0.45, 0.05), TYPICAL).label == "indeterminate"
    assert verdict((0.62, 0.33, 0.05), TYPICAL).label == "indeterminate"
    assert verdict((0.33, 0.62, 0.05), TYPICAL).label == "other"
    assert verdict((0.01, 0.01, 0.98), shows_enough=False).label == "indeterminate"


@given(st.floats(0.01, 0.99), st.floats(0.01, 0.99))
def test_the_prior_multiplies_the_odds(verdict, likelihood, share):
    diagnosis = verdict((likelihood, (1 - likelihood) / 2, (1 - likelihood) / 2), prior={"covid19": share})
    covid = diagnosis.probabilities["covid19"]
    assert covid / (1 - covid) == pytest.approx(2 * likelihood / (1 - likelihood) * share / (1 - share))
    assert sum(diagnosis.probabilities.values()) == pytest.approx(1)


@pytest.mark.parametrize("prior", [{"flu": 0.1}, {"covid19": 5}, {"covid19": 0}, dict.fromkeys(CLASSES, 0.5)])
def test_an_impossible_prior_is_refused(prior):
    with pytest.raises(InputError, match="the prior"):
        full_prior(prior, CLASSES)


@pytest.mark.parametrize(
    ("present", "category"),
    [
        (TYPICAL, "typical"),
        (["ground_glass", "peripheral"], "indeterminate"),
        (["consolidation"], "atypical"),
        ([*TYPICAL, "cavity"], "atypical"),
        (["emphysema"], "negative"),
    ],
)
def test_rsna_categories(present, category):
    assert rsna_category(set(present)) == category
