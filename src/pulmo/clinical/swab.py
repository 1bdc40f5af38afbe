"""What an RT-PCR result says, by the day on which the swab was taken."""

import math

FALSE_POSITIVE_RATE = 0.001  # assumed: mostly contamination and mix-ups
ONSET_DAY = 5
# Percent, by day since exposure from 1 (Kucirka et al., Ann Intern Med 2020;173:262).
FALSE_NEGATIVES = (
    100, 100, 97.7, 71.0, 38.7, 24.8, 20.1, 19.1, 20.0, 22.1, 25.0,
    28.6, 32.5, 36.8, 41.2, 45.5, 49.6, 53.5, 57.0, 60.2, 63.0,
)  # fmt: skip
_WHILE_ILL = FALSE_NEGATIVES[ONSET_DAY - 1 : ONSET_DAY + 14]  # from onset to two weeks later


def false_negative_rate(days_since_onset: float) -> float:
    """For an unknown day (NaN), the mean over the first two weeks of illness. Past the last day, that day's."""
    if math.isnan(days_since_onset):
        return sum(_WHILE_ILL) / len(_WHILE_ILL) / 100
    day = min(max(round(days_since_onset) + ONSET_DAY, 1), len(FALSE_NEGATIVES))
    return FALSE_NEGATIVES[day - 1] / 100


def likelihood_ratio(positive: bool, days_since_onset: float) -> float:
    """A positive swab shows that there is virus to find, however early, so its weight doesn't depend on the day."""
    if positive:
        return (1 - false_negative_rate(math.nan)) / FALSE_POSITIVE_RATE
    return min(1.0, false_negative_rate(days_since_onset) / (1 - FALSE_POSITIVE_RATE))
