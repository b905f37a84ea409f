"""The features that calibrate a microbe's softmax score to the probability of a report."""

from typing import NamedTuple

import numpy as np

from microbelink.models.ensemble.features.base import FeatureRegistry

_LOG_EPSILON = 1e-9


class CalibrationInput(NamedTuple):
    """The inputs of the calibration features, as arrays that broadcast to one value per pair.

    Attributes:
        log_softmax_score: The log softmax of the pair's score, normalized over the disease's unlinked microbes.
        expected_new_link_count: The mean number of those microbes that a study at the site reports.
        disease_degrees: The number of microbes linked to the disease.
        study_counts: The number of studies of the disease.
        report_counts: The number of those studies that report the microbe.
    """

    log_softmax_score: np.ndarray
    expected_new_link_count: np.ndarray
    disease_degrees: np.ndarray
    study_counts: np.ndarray
    report_counts: np.ndarray


CALIBRATION_FEATURES: FeatureRegistry[CalibrationInput] = FeatureRegistry()


@CALIBRATION_FEATURES.register_feature()
def compute_log_softmax_score(inputs: CalibrationInput) -> np.ndarray:
    """Return the log softmax score of each pair in `inputs`."""
    return inputs.log_softmax_score


@CALIBRATION_FEATURES.register_feature()
def compute_intercept(inputs: CalibrationInput) -> np.ndarray:
    """Return the constant 1 for any `inputs`."""
    return np.ones(1)


@CALIBRATION_FEATURES.register_feature()
def compute_log_expected_new_links(inputs: CalibrationInput) -> np.ndarray:
    """Return the log of the number of new microbes that a study at the site is expected to report, from `inputs`."""
    return np.log(inputs.expected_new_link_count + _LOG_EPSILON)


@CALIBRATION_FEATURES.register_feature()
def compute_log_disease_degree(inputs: CalibrationInput) -> np.ndarray:
    """Return log(1 + degree) of each disease in `inputs`."""
    return np.log1p(inputs.disease_degrees)


@CALIBRATION_FEATURES.register_feature()
def is_known(inputs: CalibrationInput) -> np.ndarray:
    """Return whether each pair in `inputs` is already reported."""
    return inputs.report_counts > 0


@CALIBRATION_FEATURES.register_feature()
def compute_known_pair_interaction(inputs: CalibrationInput) -> np.ndarray:
    """Return the log softmax score of the reported pairs in `inputs`, which allows them a different slope."""
    return (inputs.report_counts > 0) * inputs.log_softmax_score


@CALIBRATION_FEATURES.register_feature()
def compute_same_disease_report_rate(inputs: CalibrationInput) -> np.ndarray:
    """Return the log fraction of the disease's studies that report each pair in `inputs`, or 0 if none does."""
    report_rates = inputs.report_counts / (inputs.study_counts + 1)
    return np.log(np.where(inputs.report_counts > 0, report_rates, 1))


@CALIBRATION_FEATURES.register_feature()
def compute_same_disease_report_count(inputs: CalibrationInput) -> np.ndarray:
    """Return log(1 + report count) of each pair in `inputs`."""
    return np.log1p(inputs.report_counts)


CALIBRATION_PRIOR_WEIGHTS = {"log_softmax_score": 1.0, "log_expected_new_links": 1.0}
CALIBRATION_LOWER_BOUNDS = {
    "log_softmax_score": 0.1,
    "log_expected_new_links": 0.0,
    "log_disease_degree": 0.0,
    "same_disease_report_rate": 0.0,
    "same_disease_report_count": 0.0,
}
