"""The report's chapters on measurements, and on values on the surface."""

from collections.abc import Iterator, Sequence

import numpy as np

from shapestudio.analysis.measurement.surface_values import SurfaceValues, phases_of
from shapestudio.analysis.measurement.table import MeasurementTable, value_text
from shapestudio.core.progress import Progress
from shapestudio.core.subject import head_count, left_out_sentences
from shapestudio.core.words import listed
from shapestudio.figures.charts.measurements import curve_chart
from shapestudio.figures.rendering.plates import scene_chart, widest_view
from shapestudio.figures.report.blocks import Block, Chapter, Paragraph, Section, Table, picture
from shapestudio.figures.report.cohort import mean_and_spread
from shapestudio.figures.report.methods import methods_chapter
from shapestudio.figures.scenes.measurements import measurement_scene, values_scene
from shapestudio.geometry.measurement.protocol import MeasurementProtocol
from shapestudio.study.results.kind import CurrentResult
from shapestudio.study.results.measurements import Measured
from shapestudio.study.steps.surface_values import Quantity

_OPPOSITE = {"Anterior": "Posterior", "Left": "Right", "Superior": "Inferior"}


def measurement_chapters(
    results: Sequence[CurrentResult[bool | None, Measured]], progress: Progress
) -> Iterator[Chapter]:
    """What was measured and where, a summary, and every subject's values."""
    for result in results:
        table, protocol = result.value.table, result.value.protocol
        wide = table.by_person()
        blocks: list[Block] = [Paragraph(f"{head_count(table.identities)}.")]
        blocks += [Paragraph(note, "note") for note in table.notes]
        if (scene := measurement_scene(protocol)).legend:
            chart = scene_chart(scene, [widest_view(next(iter(protocol.means.values())))], progress)
            blocks.append(picture("The measurements, on the mean shape.", chart))
        blocks.append(Table("Summary.", ["Measurement", "n", "Mean ± SD", "Range"], list(_summary(wide))))
        volumes = [each for each in table.columns if each.kind == "volume" and table.phases]
        blocks += [picture(f"Through the phases: {each.meaning}.", curve_chart(table, each.name)) for each in volumes]
        rows = zip(table.subjects, *(map(value_text, each.values) for each in table.columns), strict=True)
        header = ["Subject", *(each.heading for each in table.columns)]
        blocks.append(Table("Every subject's measurements.", header, list(rows), folded=True))
        yield Chapter("Measurements", [Section("", blocks)])
        yield methods_chapter(*_methods(table, protocol))


def surface_chapters(
    results: Sequence[CurrentResult[Quantity, SurfaceValues]], progress: Progress
) -> Iterator[Chapter]:
    """Maps of each quantity's mean and spread, at each phase."""
    for result, part in progress.split(results):
        found, structure = result.value, result.task.options.structure
        cohort = result.task.status.cohorts[structure]
        phases = {phase: [each.id for each in cohort.identities if each.phase == phase] for phase in phases_of(cohort)}
        view = widest_view(found.mean_shape)
        blocks: list[Block] = [Paragraph(found.summary)]
        blocks += [Paragraph(note, "note") for note in (*found.notes, *left_out_sentences(found.left_out))]
        for spread, words in ((False, "mean"), (True, "standard deviation")):
            chart = scene_chart(values_scene(found, cohort, phases, spread), [view, _OPPOSITE[view]], part.quiet())
            blocks.append(picture(f"The {words} of the {found.name} at each point.", chart))
        yield Chapter("Values on the surface", [Section(f"{structure}: {found.name}", blocks)])
        yield methods_chapter(f"At each corresponded point of {structure}, the {found.name} was {found.meaning}.")


def _summary(table: MeasurementTable) -> Iterator[list[str]]:
    for column in table.columns:
        known = column.values[np.isfinite(column.values)]
        spread = mean_and_spread(known.tolist()) if len(known) > 1 else "–"
        extent = f"{value_text(known.min())} to {value_text(known.max())}" if len(known) else "–"
        yield [column.heading, str(len(known)), spread, extent]


def _methods(table: MeasurementTable, protocol: MeasurementProtocol) -> Iterator[str]:
    yield "Measurements were taken on each subject's corresponded mesh, at its own size."
    used = {name for each in protocol.definitions for name in each.of}
    for noun, places in (
        ("landmarks", [name for own in protocol.landmarks.values() for name in own.names]),
        ("regions", [name for own in protocol.regions.values() for name in own]),
    ):
        if names := [name for name in places if name in used]:
            yield f"The correspondence carried the {noun} ({listed(names, most=len(names))}) to every subject."
    for each in protocol.definitions:
        yield f"“{each.name}” was {protocol.phrase(each)}."
    if any(each.spans_phases for each in table.columns):
        yield (
            f"The stroke volume was the largest volume less the smallest over the phases "
            f"({listed(table.phases, most=100)}), and the ejection fraction was its share of the largest."
        )
