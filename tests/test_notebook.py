import pandas as pd
import pytest

import shapestudio as ss


@pytest.fixture(scope="module")
def study():
    cohorts, table = ss.synthetic_study(subjects=12, subdivisions=2)
    return cohorts["liver"], table


def test_a_data_frame_is_the_results_file(study, tmp_path):
    livers, table = study
    answer = ss.answer(livers, table, ss.Question(formula="age + group", permutations=99))
    evaluation, measured = ss.evaluate(livers, ["pca", "2dpca"], components=[1, 2]), ss.measure(livers)
    ss.write_answers(tmp_path / "answer", [answer])
    ss.write_evaluations(tmp_path / "evaluation", [evaluation])
    ss.write_measurements(tmp_path / "measured.csv", measured)
    for result, name in (answer, "answer/terms.csv"), (evaluation, "evaluation/errors.csv"), (measured, "measured.csv"):
        pd.testing.assert_frame_equal(ss.to_pandas(result), pd.read_csv(tmp_path / name), check_dtype=False, rtol=1e-4)
    with pytest.raises(ss.ShapeStudioError, match="has no table"):
        ss.to_pandas(livers)


def test_results_show_themselves(study):
    livers, table = study
    model, others = ss.fit(livers), livers.without(livers.subjects[0])
    score = ss.score(ss.calibrate(ss.fit(others), others), livers.points[0])
    for result, expected in (
        (livers, "12 subjects"),
        (model, "image/png"),
        (ss.scree_chart(model), "image/png"),
        (ss.evaluate(livers, ["pca", "2dpca"], components=[1, 2]), "image/png"),
        (ss.answer(livers, table, ss.Question("group", permutations=99)), "<td>group</td>"),
        (ss.find_clusters(livers), "<th>cluster</th>"),
        (ss.measure(livers), "<th>volume_mm3</th>"),
        (score, "more unusual than"),
    ):
        assert expected in result._repr_html_()


def test_a_name_stays_text(study):
    livers = study[0]
    named = ss.Cohort(("<b>x", *livers.subjects[1:]), livers.points, livers.faces, "<i>liver")
    page = named._repr_html_() + ss.measure(named)._repr_html_()
    assert ("<b>" in page, "<i>" in page, "&lt;b&gt;x" in page) == (False, False, True)
