"""The report's section on one structure's model, and its comparison of the methods."""

from collections.abc import Iterator

from shapestudio.analysis.evaluation.model_quality import ModelQuality
from shapestudio.analysis.evaluation.outliers import OUTLIER_SCORE, Outliers
from shapestudio.analysis.evaluation.reconstruction import MIN_TO_EVALUATE
from shapestudio.analysis.evaluation.verdict import decisive_count, verdict
from shapestudio.core.covariates import Column
from shapestudio.core.progress import Progress
from shapestudio.core.subject import head_count
from shapestudio.core.words import counted, listed
from shapestudio.figures.charts.model import score_chart, scree_chart
from shapestudio.figures.charts.quality import outlier_chart, quality_chart
from shapestudio.figures.charts.statistics import coloured_score_chart
from shapestudio.figures.rendering.plates import scene_chart, widest_view
from shapestudio.figures.report.blocks import Block, Paragraph, Section, Table, picture
from shapestudio.figures.scenes.model import mode_scene
from shapestudio.models.shape_model import ShapeModel
from shapestudio.study.steps.report import StructureResults


def model_section(found: StructureResults, colour_by: Column | None, progress: Progress) -> Section:
    """One structure's modes, scores and outliers. The scores are coloured by the covariate ``colour_by``."""
    model, cohort = found.model, found.cohort
    summary = (
        f"{model.method.label} of {head_count(cohort.identities)} with {counted(model.components, 'component')} "
        f"explains {model.explained_variance.sum():.1%} of the variance. {model.method.explanation}"
    )
    scores = model.scores(cohort)
    scatter = (
        coloured_score_chart(model, cohort.subjects, scores, colour_by)
        if colour_by
        else score_chart(model, cohort.subjects, scores)
    )
    caption = "The variance that each component adds, and the subjects on the first modes."
    blocks = [Paragraph(summary), _modes(model, progress), picture(caption, scree_chart(model), scatter)]
    return Section(cohort.structure, [*blocks, *_outlier_blocks(found.outliers)])


def comparison_section(found: StructureResults) -> Section:
    """One structure's comparison of the methods: the verdict, the curves and a table."""
    if not found.quality:
        return Section(
            found.cohort.structure,
            [Paragraph(f"Leave-one-out needs at least {MIN_TO_EVALUATE} subjects who are different people.", "note")],
        )
    evaluation = found.quality.evaluation
    caption = (
        "Compactness (higher is better), and generalisation and specificity (lower is better). "
        "A band is one standard error."
    )
    return Section(
        found.cohort.structure,
        [
            Paragraph(verdict(evaluation), "finding"),
            *(Paragraph(note, "note") for note in evaluation.notes if note not in found.cohort.remarks),
            picture(caption, quality_chart(found.quality)),
            _comparison_table(found.quality),
        ],
    )


def _modes(model: ShapeModel, progress: Progress) -> Block:
    chart = scene_chart(mode_scene(model), [widest_view(model.mean)], progress)
    return picture(f"The first modes of {model.structure}, with their shares of the variance.", chart)


def _outlier_blocks(found: Outliers | None) -> Iterator[Block]:
    if found and found.flagged:
        names = listed(found.flagged, most=20)
        yield Paragraph(f"Unlike the other subjects, and worth a look: {names}. Nothing is removed for this.", "note")
        caption = f"The dashed lines lie {OUTLIER_SCORE} robust standard deviations above the median."
        yield picture(caption, outlier_chart(found))


def _comparison_table(quality: ModelQuality) -> Table:
    count, rows = decisive_count(quality.evaluation), []
    for name, errors in quality.evaluation.errors.items():
        if count in errors.counts:
            at, curves = errors.counts.index(count), quality.curves[name]
            distances = map(quality.evaluation.by_person, (errors.euclidean_mean[:, at], errors.hausdorff[:, at]))
            rows.append(
                [
                    errors.method.label,
                    str(errors.coefficients[at]),
                    f"{curves.compactness[at]:.1%}",
                    *(f"{values.mean():.2f} ± {values.std(ddof=1):.2f}" for values in distances),
                    f"{curves.specificity[at]:.2f}",
                ]
            )
    header = ["Method", "Coefficients", "Compactness", "Mean distance (mm)", "Hausdorff (mm)", "Specificity (mm)"]
    whom = "people" if quality.evaluation.people else "subjects"
    return Table(f"With {counted(count, 'component')}. Errors are of held-out {whom}, mean ± SD.", header, rows)
