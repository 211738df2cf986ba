"""The report's chapters on asymmetry and on clusters."""

from collections.abc import Iterator, Sequence
from math import isnan

from shapestudio.analysis.morphometrics.asymmetry import Asymmetry
from shapestudio.analysis.morphometrics.cluster_search import NULL_COHORTS, RESAMPLES
from shapestudio.analysis.morphometrics.clusters import Clusters
from shapestudio.analysis.morphometrics.sentences import anova_table, cluster_table, score_table
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Cohort
from shapestudio.core.words import counted
from shapestudio.figures.canvas import Chart
from shapestudio.figures.charts.morphometrics import asymmetry_chart, cluster_chart, dendrogram_chart
from shapestudio.figures.rendering.plates import scene_chart, widest_view
from shapestudio.figures.report.blocks import Block, Chapter, Paragraph, Section, Table, cite, picture
from shapestudio.figures.report.methods import ALIGNED, methods_chapter
from shapestudio.figures.report.statistics import _ALL_ROUND
from shapestudio.figures.scenes.morphometrics import AsymmetryMap, asymmetry_scene, cluster_scene
from shapestudio.figures.scenes.wireframe import with_wireframe
from shapestudio.study.results import asymmetry, clusters
from shapestudio.study.results.kind import CurrentResult

_KLINGENBERG = (
    "Klingenberg CP, Barluenga M, Meyer A. Shape analysis of symmetric structures: quantifying variation among "
    "individuals and asymmetry. Evolution 2002; 56: 1909–1920."
)
_HENNIG = (
    "Hennig C. Cluster-wise assessment of cluster stability. Computational Statistics and Data Analysis 2007; 52: "
    "258–271."
)


def asymmetry_chapters(
    results: Sequence[CurrentResult[asymmetry.AsymmetryOptions, Asymmetry]], progress: Progress
) -> Iterator[Chapter]:
    """For each structure: the findings, the analysis of variance, the maps and the scores."""
    for result, part in progress.split(results):
        found = result.value
        blocks = [
            *_paragraphs(found),
            Table("Procrustes analysis of variance.", *anova_table(found)),
            picture(
                "Directional asymmetry: the mean difference.",
                asymmetry_picture(found, "directional", part.part(0, 0.3)),
            ),
            picture(
                "The same, grey where it is not significant.",
                asymmetry_picture(found, "significant", part.part(0.3, 0.6)),
            ),
            picture("Fluctuating asymmetry.", asymmetry_picture(found, "fluctuating", part.part(0.6, 1))),
            picture("Root mean square distances between the sides.", asymmetry_chart(found)),
            Table("Each individual's asymmetry.", *score_table(found), folded=True),
        ]
        yield Chapter(asymmetry.SECTION, [Section(found.structure, blocks)])
        yield methods_chapter(*_asymmetry_methods(found))


def cluster_chapters(
    results: Sequence[CurrentResult[clusters.ClusterOptions, Clusters]], progress: Progress
) -> Iterator[Chapter]:
    """For each structure: the findings, the score plot and the dendrogram, and any clusters' shapes and members."""
    for result, part in progress.split(results):
        found = result.value
        caption = "The subjects' scores, and their dendrogram, which has branches whether or not there are clusters."
        blocks = [*_paragraphs(found), picture(caption, cluster_chart(found), dendrogram_chart(found))]
        if found.count > 1:
            members = [[subject, str(label)] for subject, label in zip(found.subjects, found.labels, strict=True)]
            blocks += [
                picture("Each cluster's mean shape and size.", cluster_picture(found, result.task.cohort, part)),
                Table("The clusters.", *cluster_table(found)),
                Table("Each subject's cluster.", ["Subject", "Cluster"], members, folded=True),
            ]
        yield Chapter(clusters.SECTION, [Section(found.structure, blocks)])
        yield methods_chapter(*_cluster_methods(found))


def asymmetry_picture(found: Asymmetry, kind: AsymmetryMap, progress: Progress) -> Chart:
    """A map from all round; landmarks hide nothing, and need one view."""
    views = _ALL_ROUND if len(found.mean.faces) else [widest_view(found.mean)]
    return scene_chart(asymmetry_scene(found, kind), views, progress)


def cluster_picture(found: Clusters, cohort: Cohort, progress: Progress) -> Chart:
    """The clusters' mean shapes, with any links of their ``cohort``."""
    return scene_chart(with_wireframe(cluster_scene(found), cohort), [widest_view(found.mean)], progress)


def _paragraphs(found: Asymmetry | Clusters) -> list[Block]:
    notes = [Paragraph(" ".join(found.remarks), "note")] if found.remarks else []
    return [Paragraph(" ".join(found.sentences), "finding"), *notes]


def _asymmetry_methods(found: Asymmetry) -> Iterator[str]:
    question = found.directional.question
    shapes = "Each shape and its relabelled mirror image"
    if found.symmetry == "matching":
        shapes = "The left and the mirrored right shapes"
    yield f"The asymmetry of {found.structure} was analysed as {found.symmetry} symmetry {cite(_KLINGENBERG)}."
    yield f"{shapes} were {ALIGNED[found.directional.alignment]}."
    if found.shifts is None:
        yield "Differences were measured along the normals of the symmetric mean surface."
    yield (
        "The sums of squares were split into individual, side (directional asymmetry) and their interaction "
        f"(fluctuating asymmetry). Side was tested within individuals by a wild bootstrap with "
        f"{question.permutations:,} sets of random signs (seed {question.seed}), and its map was corrected by the "
        "maximum statistic."
    )
    if not isnan(found.term("individual:side").p):
        yield "The interaction was tested by comparing each individual's asymmetry with its replicates' difference."


def _cluster_methods(found: Clusters) -> Iterator[str]:
    yield f"To look for clusters, the shapes of {found.structure} were {ALIGNED[found.alignment]}."
    yield (
        "Gaussian mixtures with one covariance were fitted to their leading principal components. Clusters were "
        f"accepted only if they fitted better than in 95% of {NULL_COHORTS} simulated Gaussian cohorts (seed "
        f"{found.seed}), and if gaps lay between them."
    )
    if found.count > 1:
        chosen = "chosen by the data" if found.count == found.supported else "set beforehand"
        yield (
            f"The number of clusters was {chosen}, and they were found in {counted(found.dimensions, 'component')}. "
            f"Their stability is the mean Jaccard overlap in {RESAMPLES} bootstrap samples {cite(_HENNIG)}."
        )
    yield "The dendrogram is Ward's, on all the coordinates."
