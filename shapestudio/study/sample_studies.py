"""The synthetic studies of the start screen."""

from shapestudio.study.opening import synthetic_study
from shapestudio.study.state import Study


def organs() -> Study:
    from shapestudio.samples.organs import synthetic_organs

    return synthetic_study(synthetic_organs())
