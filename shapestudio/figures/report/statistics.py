"""The report's section on one statistical question."""

from collections.abc import Iterator
from dataclasses import replace

from shapestudio.analysis.evaluation.significance import p_text
from shapestudio.analysis.statistics.association import Association
from shapestudio.analysis.statistics.classification import Classification
from shapestudio.analysis.statistics.sentences import (
    association_finding,
    classification_finding,
    interval_text,
    sample_notes,
)
from shapestudio.core.progress import Progress
from shapestudio.figures.charts.statistics import confusion_chart, roc_chart
from shapestudio.figures.rendering.plates import scene_chart, widest_view
from shapestudio.figures.report.blocks import Block, Paragraph, Section, Table, picture
from shapestudio.figures.scenes.statistics import ends_scene, map_scene
from shapestudio.study.steps.statistics import Answer

_ALL_ROUND = ("Anterior", "Posterior", "Right", "Left", "Superior", "Inferior")
_MAX_MAPS_IN_A_FIGURE = 4


def answer_section(answer: Answer, progress: Progress) -> Section:
    found = answer.association
    view = widest_view(found.mean)
    ends = "The shape of each group" if found.groups else f"The shape along {found.question.variable}"
    adjusted = ", adjusted" * bool(found.question.adjustments)
    blocks: list[Block] = [
        Paragraph(association_finding(found), "finding"),
        Paragraph(" ".join(sample_notes(found))),
        _effect_table(found),
        picture(f"{ends}{adjusted}; {view.lower()} view.", scene_chart(ends_scene(found), [view], progress.quiet())),
        *_maps(found, progress),
    ]
    if answer.classification:
        blocks += _classification_blocks(answer.classification)
    elif answer.note:
        blocks.append(Paragraph(answer.note, "note"))
    return Section(f"{found.structure} {found.question}", blocks)


def _effect_table(found: Association) -> Table:
    volumes = list(found.contrasts[0].volumes)
    rows = [
        [
            contrast.label,
            interval_text(contrast.distance, opening=""),
            *(interval_text(contrast.volumes[name], "+.3g" if small else "+.1f", opening="") for name in volumes),
            p_text(contrast.p_value).removeprefix("p ").removeprefix("= "),
        ]
        for contrast in found.contrasts
        for small in [any(change.high - change.low < 1 for change in contrast.volumes.values())]
    ]
    holm = ", with Holm's correction" * (len(rows) > 1)
    return Table(
        "Effects with 95% confidence intervals. The distance is the root mean square over the points, less what "
        f"chance adds. The p-value is of the whole shape{holm}.",
        ["Contrast", "Distance (mm)", *(f"Volume of {name} (mL)" for name in volumes), "p"],
        rows,
    )


def _maps(found: Association, progress: Progress) -> Iterator[Block]:
    effects = [map_scene(found, "effect", index) for index in range(len(found.contrasts))]
    cells = [
        replace(cell, label=": ".join(filter(None, [cell.label, scene.caption * (len(effects) > 1)])))
        for scene in effects
        for cell in scene.cells
    ]
    what = f"Each group − {found.groups[0]}" if len(effects) > 1 else f"The estimate, {effects[0].caption}"
    for start, part in progress.part(0.0, 0.7).split(range(0, len(cells), _MAX_MAPS_IN_A_FIGURE)):
        scene = replace(effects[0], cells=tuple(cells[start : start + _MAX_MAPS_IN_A_FIGURE]))
        yield picture(f"{what}, at every point, significant or not.", scene_chart(scene, _ALL_ROUND, part))
    if found.significant.any():
        where = "any of the groups differ" if len(effects) > 1 else "the effect is significant"
        chart = scene_chart(map_scene(found, "significance"), _ALL_ROUND, progress.part(0.7, 1.0))
        aligned = " Positions are relative to the aligned whole, so a large local change also shifts the rest a little."
        caption = f"Where {where}, corrected over all points. Grey is not significant."
        yield picture(caption + aligned * (found.question.alignment != "none"), chart)


def _classification_blocks(found: Classification) -> Iterator[Block]:
    yield Paragraph(classification_finding(found), "finding")
    rest = " Each curve is of one group against the rest." * (len(found.groups) > 2)
    yield picture(f"Predictions for held-out subjects.{rest}", roc_chart(found), confusion_chart(found))
