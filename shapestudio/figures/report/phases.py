"""The report's chapter on shapes over time."""

from collections.abc import Iterator, Sequence

import numpy as np

from shapestudio.analysis.evaluation.reconstruction import Evaluation
from shapestudio.analysis.evaluation.verdict import verdict
from shapestudio.core.arrays import lengths
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Surface
from shapestudio.core.subject import head_count
from shapestudio.core.words import counted, listed
from shapestudio.figures.charts.errors import error_chart
from shapestudio.figures.rendering.plates import scene_chart, widest_view
from shapestudio.figures.report.blocks import Block, Chapter, Paragraph, Section, Table, picture
from shapestudio.figures.report.cohort import mean_and_spread
from shapestudio.figures.report.methods import ALIGNED, methods_chapter
from shapestudio.figures.scenes.model import round_up
from shapestudio.figures.scenes.scene import Cell, ColourScale, Layer, Scene
from shapestudio.geometry.procrustes import Alignment, align_shapes
from shapestudio.geometry.topology import is_closed, volume
from shapestudio.models.phases.cohort import PhaseCohort, between_phases
from shapestudio.study.results.kind import CurrentResult
from shapestudio.study.steps.report import PHASES

# More phases than this are shown at even steps.
_MAX_PICTURED = 8


def phase_chapters(cohorts: Sequence[PhaseCohort], alignment: Alignment, progress: Progress) -> Iterator[Chapter]:
    """Each structure's mean shape and volume through the phases."""
    for cohort, part in progress.split(cohorts):
        who = f"{head_count(cohort.joined.identities)} in {counted(len(cohort.phases), 'phase')}"
        blocks: list[Block] = [Paragraph(f"{who}."), *(Paragraph(note, "note") for note in cohort.joined.remarks)]
        blocks += [_mean_shapes(cohort, alignment, part), *_volumes(cohort)]
        yield Chapter(PHASES, [Section(cohort.structure, blocks)])
        yield methods_chapter(
            f"Shapes of {cohort.structure} were followed through the phases {listed(cohort.phases, most=100)} ({who}).",
            f"They were {ALIGNED[alignment]}. All of a subject's phases took one pose, so that their motion was kept.",
        )


def comparison_chapters(results: Sequence[CurrentResult[None, Sequence[Evaluation]]], _: Progress) -> Iterator[Chapter]:
    """The comparison of the models over time."""
    for result in results:
        blocks: list[Block] = [Paragraph(f"{each.structure}: {verdict(each)}", "finding") for each in result.value]
        chart = error_chart(result.value, ["euclidean_mean"])
        blocks.append(picture("Errors of held-out subjects, at each phase.", chart))
        yield Chapter(PHASES, [Section(f"The methods compared on {result.task.scope}", blocks)])
        first = result.value[0]
        methods = listed(each.method.label for each in first.errors.values())
        yield methods_chapter(
            f"Models of {result.task.scope} over time by {methods} were compared by their reconstruction errors "
            f"({first.scheme}). All of a person's phases were held out together, and shared one set of coefficients."
        )


def _mean_shapes(cohort: PhaseCohort, alignment: Alignment, progress: Progress) -> Block:
    count = len(cohort.phases)
    mean = Surface(align_shapes(cohort.joined.points, alignment).mean(axis=0), cohort.joined.faces)
    shown = np.unique(np.linspace(0, count - 1, _MAX_PICTURED).round().astype(int))
    shapes = {cohort.phases[index]: between_phases(mean, count, index) for index in shown}
    first, centre = shapes[cohort.phases[0]], Cell((Layer(mean),)).pivot()
    moves = {name: lengths(shape.points - first.points) for name, shape in shapes.items()}
    scale = ColourScale("Distance from the first phase (mm)", 0, round_up(max(map(np.max, moves.values()))))
    cells = tuple(Cell((Layer(shape, values=moves[name]),), name, centre) for name, shape in shapes.items())
    chart = scene_chart(Scene(cells, scale), [widest_view(first)], progress)
    return picture(f"The mean shape of {cohort.structure} through the phases.", chart)


def _volumes(cohort: PhaseCohort) -> Iterator[Block]:
    if is_closed(cohort.joined.faces):
        rows = [
            [phase, mean_and_spread([abs(volume(cohort.shape_at(name, index))) / 1000 for name in cohort.subjects])]
            for index, phase in enumerate(cohort.phases)
        ]
        yield Table("The volume at each phase.", ["Phase", "Volume (mL), mean ± SD"], rows)
