import numpy as np
import pytest
from scipy.spatial.distance import cdist

from shapestudio.analysis.evaluation.phases import evaluate_phases
from shapestudio.models.phases.cohort import PhaseCohort
from shapestudio.models.phases.methods import PHASE_METHODS
from shapestudio.models.phases.model import fit_phases
from shapestudio.samples.phases import synthetic_beats


@pytest.mark.parametrize("method", PHASE_METHODS)
def test_each_error_is_that_of_a_model_which_never_saw_the_subject(method):
    beats = synthetic_beats(subjects=7, phases=3, subdivisions=1)
    evaluations = evaluate_phases(beats, [method], [1, 3], "similarity")
    for row, subject in enumerate(beats.subjects):
        model = fit_phases(PhaseCohort(beats.phases, beats.joined.without(subject)), method, 3, "similarity")
        for position, (phase, surface) in enumerate(model.reconstruct(beats, subject).items()):
            gaps, errors = (
                cdist(surface.points, beats.shape_at(subject, position).points),
                evaluations[phase].errors[method],
            )
            assert errors.euclidean_mean[row, 1] == pytest.approx(np.diag(gaps).mean(), 1e-6)
            assert errors.hausdorff[row, 1] == pytest.approx(max(gaps.min(axis=0).max(), gaps.min(axis=1).max()), 1e-6)
