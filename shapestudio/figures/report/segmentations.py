"""The report's chapter on segmented scans."""

from collections.abc import Iterator, Sequence

from shapestudio.core.progress import Progress
from shapestudio.core.words import counted, listed
from shapestudio.figures.charts.slices import slice_chart
from shapestudio.figures.report.blocks import Block, Chapter, Section, Table, picture
from shapestudio.figures.report.methods import methods_chapter
from shapestudio.fitting.inversion import Prediction
from shapestudio.fitting.learned.model import TrainedModel
from shapestudio.models.registry import METHODS
from shapestudio.study.results.kind import CurrentResult
from shapestudio.study.results.segmentation import SECTION, corrected, scans_of, segmenting_model
from shapestudio.study.steps.scan_batch import doubtful_first, summary_of, summary_table

_SCANS_SHOWN = 12


def segmentation_chapters(
    results: Sequence[CurrentResult[bool, Prediction | str]], progress: Progress
) -> Iterator[Chapter]:
    """The table of volumes, and slices of the scans that most need a look."""
    scans, found = scans_of(results[0].task.study), {}
    for result in progress.track(results):
        scan, value = scans[result.task.scope], result.value
        value = value if isinstance(value, str) else corrected(value, scan.corrections)
        found[scan.name] = scan, value, summary_of(scan.name, value, scan.image)
    summaries = doubtful_first(summary for *_, summary in found.values())
    blocks: list[Block] = [Table("The scans, the doubtful ones first.", *summary_table(summaries), first_number=2)]
    for scan, value, _ in (found[summary.subject] for summary in summaries[:_SCANS_SHOWN]):
        if not isinstance(value, str):
            blocks.append(picture(f"{scan.name}.", slice_chart(scan.image, value.surfaces)))
    yield Chapter(SECTION, [Section("", blocks)])

    model, by_hand = segmenting_model(results[0].task), sum(each.status == "corrected" for each in summaries)
    if isinstance(model, TrainedModel):
        overlaps = listed((f"{dice:.3f} for {name}" for name, dice in model.dice.items()), most=100)
        method = (
            f"Scans were segmented by fitting a {METHODS[model.prior.method_name].label} shape model of "
            f"{counted(model.training_size, 'subject')} to the output of small neural networks that had been "
            f"trained on {counted(len(model.validation.dice), 'image')}. In {model.validation.folds}-fold "
            f"cross-validation by person, the mean Dice coefficient was {overlaps}."
        )
    else:
        method = "Scans were segmented by fitting a shape model to the grey values around a point placed by the user."
    yield methods_chapter(method, *([f"The user corrected {counted(by_hand, 'segmentation')}."] if by_hand else []))
