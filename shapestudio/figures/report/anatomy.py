"""The report on landmarks, regions of interest and anatomical frames."""

from collections.abc import Iterator, Sequence

import numpy as np

from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.core.words import counted
from shapestudio.figures.colours import structure_colour
from shapestudio.figures.rendering.plates import scene_chart, widest_view
from shapestudio.figures.report.blocks import Block, Chapter, Paragraph, Section, Table, picture
from shapestudio.figures.report.methods import methods_chapter
from shapestudio.figures.scenes.anatomy import landmark_cell, region_cell
from shapestudio.figures.scenes.scene import Cell, Scene
from shapestudio.geometry.anatomy.frames import standing_mean
from shapestudio.study.anatomy.anchored import MAX_VOTES, anchored
from shapestudio.study.anatomy.transferred import TransferredLandmarks
from shapestudio.study.results.kind import CurrentResult
from shapestudio.study.results.landmarks import SECTION
from shapestudio.study.steps.landmarks import recipients_of

_OPPOSITE = {"Anterior": "Posterior", "Left": "Right", "Superior": "Inferior"}
_HEADER = ("Landmark", "Structure", "Sources", "Disagreement (mm)", "Leave-one-out error (mm)", "Largest (mm)")


def landmark_chapters(
    results: Sequence[CurrentResult[None, TransferredLandmarks]], progress: Progress
) -> Iterator[Chapter]:
    """Where the landmarks lie on each mean shape, and how accurate they are."""
    for result in results:
        found, study = result.value, result.task.study
        recipients = recipients_of(study, result.task.status)
        anchors = anchored(study.landmark_sources, recipients.cohorts, recipients.originals)
        blocks: list[Block] = [Paragraph(found.verdict(), "finding"), *(Paragraph(n, "note") for n in found.notes)]
        for structure, part in progress.split(list(dict.fromkeys(found.structures))):
            mean = standing_mean(recipients.cohorts[structure])
            marks = dict(zip(anchors.names_on(structure), anchors.at(structure, mean.points), strict=True))
            cell = landmark_cell(Surface(mean.points, mean.faces), marks, structure_colour(structure))
            blocks.append(_both_sides(f"The landmarks on the mean {structure}.", cell, mean.anatomical, part))
        rows = [
            [name, structure, str(sources), *(f"{each:.3g}" if np.isfinite(each) else "–" for each in figures)]
            for name, structure, sources, *figures in found.summary()
        ]
        blocks.append(Table("Each landmark, on average over the subjects.", _HEADER, rows, first_number=2))
        yield Chapter(SECTION, [Section("", blocks)])
        yield methods_chapter(*_method_sentences(found))


def region_blocks(cohort: Cohort, progress: Progress) -> Iterator[Block]:
    """A picture of the cohort's region of interest, if it has one."""
    if cohort.region:
        cell = region_cell(cohort.region, structure_colour(cohort.structure))
        caption = f"The region of interest of {cohort.structure}, in colour on the whole mean shape."
        yield _both_sides(caption, cell, standing_mean(cohort).anatomical, progress)


def _both_sides(caption: str, cell: Cell, anatomical: bool, progress: Progress) -> Block:
    view = widest_view(cell.layers[0].surface)
    return picture(caption, scene_chart(Scene((cell,), anatomical=anatomical), [view, _OPPOSITE[view]], progress))


def _method_sentences(found: TransferredLandmarks) -> Iterator[str]:
    yield f"Landmarks were placed on {found.source_phrase}, and carried to the others through the correspondence."
    if found.refined:
        yield "The source's surface around each was then fitted rigidly to the subject's by point-to-plane ICP."
    if np.isfinite(found.disagreement).any():
        yield f"The proposals of the sources (at most {MAX_VOTES}) were combined by a softened geometric median."
    yield "Landmarks that lay on the surface were put on the closest point of each subject's surface."
    if np.isfinite(found.errors).any():
        yield "Their error was estimated by predicting each source's landmarks from the other sources."
    if moved := sum(name in found.names for each in found.subjects for name in found.moved.get(each, ())):
        yield f"Afterwards {counted(moved, 'point')} {'was' if moved == 1 else 'were'} corrected by hand."
