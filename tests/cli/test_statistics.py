import csv
from dataclasses import replace

import numpy as np
import pytest
import pyvista as pv

from shapestudio.analysis.evaluation.model_quality import model_quality
from shapestudio.analysis.evaluation.outliers import find_outliers
from shapestudio.analysis.statistics.association import associate
from shapestudio.analysis.statistics.question import Question
from shapestudio.formats.tables.delimited import write_csv
from shapestudio.samples.covariates import synthetic_study
from shapestudio.study.export.statistics import write_model_quality, write_outliers
from shapestudio.study.loading.cohorts import load_cohorts


def rows(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


@pytest.fixture
def run(command, write_cohort, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cohorts, table = synthetic_study(16, 1)
    for name in ("liver", "kidney"):
        write_cohort(cohorts[name], tmp_path / "cohort" / name)
    cells = list(zip(*(column.texts for column in table.columns), strict=True))
    write_csv("table.csv", [column.name for column in table.columns], cells[:0:-1])
    return lambda line: command(*line.split(), "--permutations", 99)


def test_the_tables_and_the_map_hold_the_functions_results(run, tmp_path):
    status, output, errors = run("statistics cohort -o out --covariates table.csv --compare Group --adjust age,size")
    assert status == 0
    assert "no row for synthetic_01" in errors
    assert "adjusted for age and size" in output
    question = Question("group", ("age",), size=True, permutations=99)
    found = associate(load_cohorts("cohort")["liver"].without("synthetic_01"), synthetic_study(16, 1)[1], question)
    folder = tmp_path / "out" / "liver"
    (summary,) = rows(folder / "global.csv")
    assert (float(summary["f"]), float(summary["p"])) == (found.f_statistic, found.p_value)
    assert [float(row["p_corrected"]) for row in rows(folder / "points.csv")] == found.points.p_corrected.tolist()
    mesh = pv.read(folder / "map.vtp")
    np.testing.assert_array_equal(mesh["displacement"], found.contrasts[0].displacement)
    np.testing.assert_array_equal(mesh.points, found.mean.points)
    assert list(mesh.field_data["SPACE"]) == ["LPS"]
    right = sum(row["group"] == row["predicted"] for row in rows(folder / "predictions.csv"))
    assert right == sum(int(row[f"predicted_{row['group']}"]) for row in rows(folder / "confusion.csv"))


def test_structures_can_be_taken_together(run, tmp_path):
    assert run("statistics cohort -o out --covariates table.csv --compare age --together without-pose")[0] == 0
    assert [row["structure"] for row in rows(tmp_path / "out" / "points.csv")] == ["kidney"] * 42 + ["liver"] * 42


def test_a_second_run_leaves_no_classification_of_the_first(run, tmp_path):
    for variable in ("sex", "age"):
        run(f"statistics cohort/liver -o out --covariates table.csv --compare {variable}")
        assert (tmp_path / "out" / "classification.csv").exists() == (variable == "sex")


def test_the_report_uses_the_quality_table_and_the_filter(run, tmp_path):
    lines = [
        "subject,structure,status,notes",
        "x1,liver,left out,no such label | b; c",
        "x2,kidney,left out,elsewhere | d",
    ]
    (tmp_path / "cohort" / "quality.csv").write_text("\n".join(lines))
    line = "report cohort/liver -o r.html --covariates table.csv --where group!=control --methods pca --components 1"
    assert run(line)[0] == 0
    html, kept = (tmp_path / "r.html").read_text("utf-8"), [row["group"] for row in rows(tmp_path / "table.csv")]
    assert f"PCA of {kept.count('patient')} subjects" in html
    assert "no such label" in html
    assert "elsewhere" not in html


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("report cohort -o table.csv --covariates table.csv", "is an input"),
        ("report cohort -o out --compare group", "needs a table"),
        ("report cohort -o out --covariates table.csv --adjust age", "needs a variable"),
        ("report cohort -o out --covariates table.csv --compare grop", "it has group, age and sex"),
        ("statistics cohort -o out --covariates none.csv --compare age", "does not exist"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(run, tmp_path, line, cause):
    status, _, errors = run(line)
    assert status == 1
    assert cause in errors
    assert not (tmp_path / "out").exists()


def test_quality_and_outliers_are_written_in_full(livers, tmp_path):
    quality, outliers = model_quality(livers, ["pca"], [1, 2]), find_outliers(livers)
    write_model_quality(tmp_path / "q.csv", quality)
    write_outliers(tmp_path / "o.csv", outliers)
    assert [float(row["specificity"]) for row in rows(tmp_path / "q.csv")] == quality.curves["pca"].specificity.tolist()
    assert [float(row["score"]) for row in rows(tmp_path / "o.csv")] == outliers.scores.tolist()


def test_the_report_of_a_project_refuses_an_option_that_it_would_ignore(command, tmp_path):
    status, _, error = command("report", tmp_path / "a.ssp", "-o", tmp_path / "a.html", "--pair-by", "person")
    assert status == 1
    assert "--pair-by needs a variable" in error


def test_a_formula_gives_its_terms_predictions_and_a_size_corrected_cohort(run, tmp_path):
    line = "statistics cohort/liver -o out --covariates table.csv --formula size+group*sex"
    status, _, errors = run(f"{line} --predict group=patient,size=9000 --size-corrected corrected")
    assert status == 0
    assert "extrapolation" in errors
    terms = rows(tmp_path / "out" / "terms.csv")
    assert list(terms[0])[:6] == ["term", "df", "ss", "r_squared", "f", "p"]
    assert [row["term"] for row in terms] == ["log(centroid size)", "group", "sex", "group:sex"]
    assert (tmp_path / "out" / "allometry.png").is_file()
    assert len(list((tmp_path / "out" / "predicted").glob("*.ply"))) == 1
    (corrected,) = load_cohorts("corrected").values()
    assert len(corrected) == 15
    assert run(f"{line} --predict group=nobody")[0] == 1
    assert rows(tmp_path / "out" / "terms.csv") == terms


def test_folders_of_phases_are_tested_together_alone_and_by_their_change(run, write_cohort, tmp_path):
    liver = load_cohorts("cohort")["liver"]
    write_cohort(liver, tmp_path / "beat" / "ed")
    squeezed = liver.points * np.linspace(0.7, 0.9, len(liver))[:, None, None]
    write_cohort(replace(liver, points=squeezed).without("synthetic_02"), tmp_path / "beat" / "es")
    line = "statistics beat -o out --covariates table.csv"
    assert "--phases ed,es" in run(f"{line} --formula group*phase")[2]
    for question, subjects in (("--formula group*phase", 29), ("--compare sex --phase ed", 15)):
        assert run(f"{line} --phases ed,es {question}")[0] == 0
        assert int(rows(tmp_path / "out" / "global.csv")[0]["subjects"]) == subjects
    assert "change in shape from ed to es" in run(f"{line} --phases ed,es --compare group --change ed,es")[1]


def test_the_report_of_a_formula_says_each_sentence_of_its_methods_once(run, tmp_path):
    line = "report cohort -o r.html --covariates table.csv --formula group+spline(age) --sections statistics,methods"
    assert run(line)[0] == 0
    html = (tmp_path / "r.html").read_text("utf-8")
    model = "The shape of kidney and liver was regressed on group and a natural cubic spline of age"
    assert [html.count(each) for each in (model, "wild bootstrap", "type I sums")] == [1, 1, 1]


def test_the_salamanders_give_geomorphs_printed_table(command, shared_data, tmp_path):
    folder = shared_data / "morphometrics" / "plethodon"
    question = "--formula", "species * site", "--align", "similarity", "--covariates", folder / "covariates.csv"
    assert command("statistics", folder / "points.csv", "-o", tmp_path, *question)[0] == 0
    found = [[float(row[name]) for name in ("df", "r_squared", "f")] for row in rows(tmp_path / "terms.csv")]
    np.testing.assert_allclose(found, [[1, 0.14856, 14.544], [1, 0.32688, 32.0], [1, 0.15682, 15.352]], rtol=1e-3)


def test_clusters_from_a_file_are_refused_as_circular(run):
    kinds = [(f"synthetic_{number:02}", number % 3 + 1, "shape") for number in range(1, 17)]
    write_csv("clusters.csv", ["subject", "cluster", "cluster_made_from"], kinds)
    assert "circular" in run("statistics cohort -o out --covariates clusters.csv --compare cluster")[2]
