import numpy as np
import pytest

from shapestudio.analysis.statistics.association import associate
from shapestudio.analysis.statistics.classification import classify
from shapestudio.analysis.statistics.question import Question
from shapestudio.core.covariates import Column
from shapestudio.figures.canvas import render_chart
from shapestudio.figures.charts.statistics import coloured_score_chart, confusion_chart
from shapestudio.figures.colours import DARK
from shapestudio.figures.scenes.statistics import map_scene, morph_scene
from shapestudio.models.fit import fit
from shapestudio.samples.covariates import synthetic_study

QUESTION = Question("group", structures=("kidney", "liver"), permutations=199)


@pytest.fixture(scope="module")
def study():
    return synthetic_study(24, 2)


def test_only_significant_points_are_coloured_and_the_morph_holds_its_frame(study):
    found = associate(*study, QUESTION)
    assert found.significant.any()
    for kind in ("significant effect", "significance"):
        colours = np.concatenate([cell.layers[0].values for cell in map_scene(found, kind).cells])
        np.testing.assert_array_equal((colours != colours[~found.significant][0]).any(axis=1), found.significant)
    start, end = morph_scene(found, 0.0), morph_scene(found, 1.0)
    assert (start.framing, start.radius) == (end.framing, end.radius)
    np.testing.assert_array_equal(end.cells[0].layers[1].surface.points, found.morph(1.0).points[162:])


@pytest.mark.parametrize("values", [["_a", "b", None] * 3 + ["b"], [*range(9), None]])
def test_the_score_plot_names_each_subjects_value(livers, values):
    model = fit(livers)
    chart = coloured_score_chart(model, livers.subjects, model.scores(livers), Column.of("x", values))
    labels = render_chart(chart, 400, 300, 1, DARK).labels
    assert [label.partition(": ")[2] for label in labels] == [str(v).replace("None", "no value") for v in values]


def test_a_cell_of_the_confusion_matrix_holds_its_subjects(study):
    found = classify(*study, QUESTION, folds=3)
    cells = render_chart(confusion_chart(found), 300, 300, 1, DARK).values
    assert list(map(len, cells)) == found.confusion.ravel().tolist()
