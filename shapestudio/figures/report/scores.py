"""A patient's one-page report, and the study report's chapters on scores and virtual cohorts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.file_names import file_names
from shapestudio.core.progress import SILENT, Progress
from shapestudio.figures.canvas import FigureStyle
from shapestudio.figures.charts.scores import mode_z_chart
from shapestudio.figures.colours import structure_colour
from shapestudio.figures.rendering.plates import scene_chart
from shapestudio.figures.report.blocks import Block, Chapter, Paragraph, Section, Table, cite, picture
from shapestudio.figures.report.methods import methods_chapter
from shapestudio.figures.report.page import page_html
from shapestudio.figures.scenes.scores import sample_gallery, score_scene
from shapestudio.formats.atomic import refuse_to_replace, write_bytes
from shapestudio.formats.exports import exporting
from shapestudio.geometry.mesh import vertex_normals
from shapestudio.geometry.topology import volume
from shapestudio.geometry.vectors import principal_frame, unit
from shapestudio.models.norms.score import Score
from shapestudio.models.virtual.cohort import VirtualCohort
from shapestudio.study.results.kind import CurrentResult
from shapestudio.study.results.scores import SAMPLE_SECTION, SCORE_SECTION, Patient, SampleOptions
from shapestudio.study.steps.scoring import MEASUREMENT_HEADER, findings_of, measurement_rows, verdict_of

_STYLE = FigureStyle(dpi=130)
_CAUTION = "For research. A shape can be unusual without disease, and diseased without being unusual."
_SAMPLES_SHOWN = 12
_CRAWFORD = (
    "Crawford JR, Howell DC. Comparing an individual's test score against norms derived from small samples. "
    "The Clinical Neuropsychologist, 1998."
)


def write_score_pages(
    folder: str | Path,
    scores: Mapping[str, Score],
    structure: str,
    inputs: Iterable[Path] = (),
    progress: Progress = SILENT,
) -> None:
    """Write ``<subject>.html`` for each score: a report that prints on one page and needs no other file.

    Parameters
    ----------
    folder : str or Path
    scores : mapping of str to Score
        By subject.
    structure : str
        What was scored, such as the model's ``structure``.
    inputs : iterable of Path
        Files that must not be replaced.
    progress : Progress
    """
    paths = {subject: Path(folder, f"{stem}.html") for subject, stem in file_names(scores).items()}
    refuse_to_replace(inputs, paths.values())
    with exporting(folder):
        for (subject, found), part in progress.split(list(scores.items())):
            write_score_page(paths[subject], subject, structure, found, part)


def write_score_page(path: Path, subject: str, structure: str, found: Score, progress: Progress = SILENT) -> None:
    """One of ``write_score_pages``."""
    blocks = [*score_blocks(found, progress), Paragraph(_CAUTION)]
    page = page_html(subject, "", [Chapter(f"Shape score: {structure}", [Section("", blocks)])])
    write_bytes(path, page.encode(errors="replace"))


def score_chapters(results: Sequence[CurrentResult[Patient, Score]], progress: Progress) -> Iterator[Chapter]:
    """A section for each patient."""
    for result, part in progress.split(results):
        patient = result.task.options
        title = f"{patient.subject} ({patient.structure})"
        yield Chapter(SCORE_SECTION, [Section(title, list(score_blocks(result.value, part)))])
        yield methods_chapter(
            "Each patient was compared with the cohort by the peak of a map of local outward and inward deviation, by "
            "the Mahalanobis distance of a robust model fit, and by size.",
            "Their null distributions came from subjects that were held out of the model in turn, and the three tests "
            "shared a level of 5%.",
            f"The normal range of a measurement is its 95% prediction interval {cite(_CRAWFORD)}.",
        )


def sample_chapters(
    results: Sequence[CurrentResult[SampleOptions, VirtualCohort]], progress: Progress
) -> Iterator[Chapter]:
    """For each virtual cohort, what was drawn and its first shapes."""
    for result, part in progress.split(results):
        drawn = result.value
        scene = sample_gallery(drawn, range(min(len(drawn), _SAMPLES_SHOWN)), structure_colour(drawn.structure, 0))
        shapes = picture("The first synthetic shapes.", scene_chart(scene, progress=part))
        yield Chapter(
            SAMPLE_SECTION, [Section(drawn.structure, [Paragraph(" ".join([drawn.summary, *drawn.notes])), shapes])]
        )
        yield methods_chapter(
            "Synthetic shapes were drawn from the model's Gaussian distribution, conditioned on any given values and "
            f"truncated at {drawn.limit:g} standard deviations of each mode."
        )


def score_blocks(found: Score, progress: Progress) -> Iterator[Block]:
    """The verdict, the map, the modes and the measurements."""
    yield Paragraph(verdict_of(found), "finding")
    yield Paragraph(" ".join(findings_of(found)))
    if found.notes:
        yield Paragraph(" ".join(found.notes), "note")
    views = scene_chart(score_scene(found), _views_around(found), progress, _STYLE)
    yield picture("The map, first facing its peak and then a quarter turn further each time.", views)
    yield picture("The modes, in standard deviations. They describe, and are not corrected.", mode_z_chart(found))
    if found.measurements:
        caption = "Measurements, and the range that holds 95% of normal subjects, one measurement at a time."
        yield Table(caption, MEASUREMENT_HEADER, measurement_rows(found))


def _views_around(found: Score) -> list[Array]:
    """With the shape's long axis as nearly upright as the peak allows."""
    surface = found.surface
    shortest, _, longest = principal_frame(surface.points).T
    longest = longest if longest[2] >= 0 else -longest
    if not len(surface.faces):
        return [np.array([np.cross(longest, shortest), longest, shortest])]
    normal = vertex_normals(surface.points, surface.faces)[found.peak] * np.sign(volume(surface))
    # The second term settles a peak at the very tip.
    front = unit((normal - 0.5 * (normal @ longest) * longest + 0.01 * shortest)[None])[0]
    up = unit((longest - (longest @ front) * front)[None])[0]
    outs = (front, np.cross(up, front), -front, -np.cross(up, front))
    return [np.array([np.cross(up, out), up, out]) for out in outs]
