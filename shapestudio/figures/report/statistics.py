"""The report's section on one statistical question."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from shapestudio.analysis.evaluation.significance import p_text
from shapestudio.analysis.statistics.classification import Classification
from shapestudio.analysis.statistics.question import CENTROID_SIZE
from shapestudio.analysis.statistics.results import Association, TermTest
from shapestudio.analysis.statistics.sentences import (
    classification_finding,
    growth_finding,
    interval_text,
    response_name,
    sample_notes,
    spread_finding,
    squares_text,
    term_finding,
)
from shapestudio.core.anatomical_frame import is_anatomical
from shapestudio.core.progress import Progress
from shapestudio.core.words import listed
from shapestudio.figures.charts.statistics import confusion_chart, roc_chart, spread_chart, trend_chart
from shapestudio.figures.rendering.plates import scene_chart, widest_view
from shapestudio.figures.report.blocks import Block, Paragraph, Section, Table, picture
from shapestudio.figures.scenes.scene import view_name
from shapestudio.figures.scenes.statistics import MapKind, ends_scene, map_scene
from shapestudio.study.steps.statistics import Answer

_ALL_ROUND = ("Anterior", "Posterior", "Right", "Left", "Superior", "Inferior")
_MAX_MAPS_IN_A_FIGURE = 4


def answer_section(answer: Answer, progress: Progress) -> Section:
    """The table of terms; each term's sentence, effects and pictures; and the classification."""
    found = answer.association
    blocks: list[Block] = [Paragraph(" ".join(sample_notes(found)))]
    if len(found.terms) > 1:
        blocks.append(_term_table(found))
    for index, part in progress.split(range(len(found.terms))):
        blocks += _term_blocks(found, index, part)
    if found.growth:
        blocks.append(Paragraph(growth_finding(found), "finding"))
    if answer.classification:
        blocks += _classification_blocks(answer.classification)
    elif answer.note:
        blocks.append(Paragraph(answer.note, "note"))
    subject = found.structure if found.is_shape else response_name(found, with_phases=False)
    return Section(f"{subject} {found.question}", blocks)


def _p_cell(p_value: float) -> str:
    return "" if np.isnan(p_value) else p_text(p_value).removeprefix("p ").removeprefix("= ")


def _term_table(found: Association) -> Table:
    is_sequential = found.question.sums == "sequential"
    header = ["Term", "df", "Sum of squares", "R²", "F", "p", "p given the rest"]
    rows = [
        [
            term.name,
            f"{term.df}, {term.error_df}",
            squares_text(term),
            f"{term.r_squared:.3f}",
            f"{term.f_statistic:.2f}",
            _p_cell(term.p_value),
            _p_cell(term.p_marginal),
        ]
        for term in found.terms
    ]
    shown = slice(None if is_sequential else -1)
    caption = f"The terms, each given {'those above it' if is_sequential else 'the others that do not contain it'}."
    return Table(caption, header[shown], [row[shown] for row in rows])


def _term_blocks(found: Association, index: int, progress: Progress) -> Iterator[Block]:
    term = found.terms[index]
    yield Paragraph(term_finding(found, term), "finding")
    if term.contrasts:
        yield _effect_table(found, term)
    if found.has_map:
        view, adjusted = widest_view(found.mean), ", adjusted" if term.given or len(found.terms) > 1 else ""
        ends = scene_chart(ends_scene(found, index), [view], progress.quiet())
        seen = view_name(view, is_anatomical(found.frame)).lower()
        yield picture(f"The expected {found.response} by {listed(term.variables)}{adjusted}; view: {seen}.", ends)
        yield from _maps(found, index, progress)
    if term.scores is not None:
        what = "Each subject's position along the effect" if found.has_map else f"Each subject's {found.response}"
        against = "size" if term.variables[0] == CENTROID_SIZE else term.variables[0]
        yield picture(f"{what} against {against}, with the model's fit.", trend_chart(found, term.name))
    if term.spread:
        yield Paragraph(spread_finding(found, term))
        yield picture("Each subject's distance from the fit, and each group's spread.", spread_chart(found, term.name))


def _effect_table(found: Association, term: TermTest) -> Table:
    volumes, unit = list(term.contrasts[0].volumes), f" ({found.unit})" if found.unit else ""
    rows = []
    for contrast in term.contrasts:
        is_fine = any(change.high - change.low < 1 for change in contrast.volumes.values())
        size = (
            (contrast.distance, ".2f" if found.is_shape else ".3g") if found.has_map else (contrast.difference, "+.3g")
        )
        changes = [size, *((contrast.volumes[name], "+.3g" if is_fine else "+.1f") for name in volumes)]
        rows.append(
            [contrast.label, *(interval_text(*each, opening="") for each in changes), _p_cell(contrast.p_value)]
        )
    distance = " The distance is the root mean square over the points, less what chance adds." if found.has_map else ""
    holm = ", with Holm's correction" if len(rows) > 1 else ""
    return Table(
        f"Adjusted effects with 95% confidence intervals.{distance} "
        f"The p-value is of the whole {found.response}{holm}.",
        [
            "Contrast",
            f"{'Distance' if found.has_map else 'Difference'}{unit}",
            *(f"Volume of {name} (mL)" for name in volumes),
            "p",
        ],
        rows,
    )


def _maps(found: Association, index: int, progress: Progress) -> Iterator[Block]:
    """Each contrast's estimate; where each is significant, if there are several; and where the term is."""
    term = found.terms[index]
    numbers = [found.contrasts.index(contrast) for contrast in term.contrasts]
    yield from _plates(
        found, "effect", numbers, "The estimate at every point, significant or not.", progress.part(0.0, 0.5)
    )
    if len(numbers) > 1:
        tested = [
            n for n, each in zip(numbers, term.contrasts, strict=True) if each.points and each.points.significant.any()
        ]
        caption = "Where each contrast is significant by its own test, corrected over all points. Grey is not."
        yield from _plates(found, "significant effect", tested, caption, progress.part(0.5, 0.8))
    if term.points.significant.any():
        chart = scene_chart(map_scene(found, "significance", term=index), _ALL_ROUND, progress.part(0.8, 1.0))
        yield picture(f"Where {term.name} matters, corrected over all points. Grey is not significant.", chart)


def _plates(
    found: Association, kind: MapKind, contrasts: list[int], caption: str, progress: Progress
) -> Iterator[Block]:
    scenes = {number: map_scene(found, kind, number) for number in contrasts}
    cells = [
        replace(cell, label=": ".join(filter(None, [cell.label, found.contrasts[number].label])))
        for number, scene in scenes.items()
        for cell in scene.cells
    ]
    for start, part in progress.split(range(0, len(cells), _MAX_MAPS_IN_A_FIGURE)):
        scene = replace(scenes[contrasts[0]], cells=tuple(cells[start : start + _MAX_MAPS_IN_A_FIGURE]))
        yield picture(caption, scene_chart(scene, _ALL_ROUND, part))


def _classification_blocks(found: Classification) -> Iterator[Block]:
    yield Paragraph(classification_finding(found), "finding")
    rest = " Each curve is of one group against the rest." if len(found.groups) > 2 else ""
    yield picture(f"Predictions for held-out subjects.{rest}", roc_chart(found), confusion_chart(found))
