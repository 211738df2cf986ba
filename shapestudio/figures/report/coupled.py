"""The report's chapter on coupled models."""

from collections.abc import Iterator, Sequence

from shapestudio.analysis.evaluation.coupled import CoupledEvaluation
from shapestudio.analysis.evaluation.coupled_significance import coupled_verdict
from shapestudio.core.progress import Progress
from shapestudio.core.words import counted, listed
from shapestudio.figures.charts.coupled import coupled_chart
from shapestudio.figures.rendering.plates import scene_chart, widest_view
from shapestudio.figures.report.blocks import Block, Chapter, Paragraph, Section, Table, cite, picture
from shapestudio.figures.report.methods import methods_chapter
from shapestudio.figures.scenes.model import mode_scene
from shapestudio.models.coupled.model import CoupledModel
from shapestudio.models.coupled.registry import coupled_method_named
from shapestudio.models.coupled.shared_modes import shared_modes
from shapestudio.study.results.kind import CurrentResult

_TITLE = "Coupled models"
_DAHIYA = (
    "Dahiya N, Fan Y, Bignardi S, Sandhu R, Yezzi A. Dependently coupled principal component analysis for bivariate "
    "inversion problems."
)


def model_chapters(results: Sequence[CurrentResult[None, CoupledModel]], progress: Progress) -> Iterator[Chapter]:
    """The coupled model's shared modes, and how far it misses each structure."""
    for model in (result.value for result in results):
        hidden, method = listed((part.name for part in model.hidden), most=100), model.method
        settings = f"{method.label} with {counted(model.components, 'component')}"
        joined = shared_modes(model)
        modes = scene_chart(mode_scene(joined, shares=False), [widest_view(joined.mean)], progress)
        rows = [[part.name, f"{float((part.spread**2).mean() ** 0.5):.2f}"] for part in model.parts]
        blocks: list[Block] = [
            Paragraph(f"{settings}, trained on {counted(model.training_size, 'subject')}. {method.explanation}"),
            picture("The first modes that the structures share.", modes),
            Table("What the modes miss in people that they were not trained on.", ["Structure", "RMS (mm)"], rows),
        ]
        yield Chapter(_TITLE, [Section(f"{hidden} from {model.observed.name}", blocks)])
        source = f" {cite(_DAHIYA)}" if method.name == "dcpca" else ""
        yield methods_chapter(
            f"A coupled model predicted {hidden} from {model.observed.name} by {settings}{source}. "
            f"All of a subject's structures took the rigid pose that was found from {model.observed.name} alone."
        )


def comparison_chapters(results: Sequence[CurrentResult[bool, CoupledEvaluation]], _: Progress) -> Iterator[Chapter]:
    """The comparison of the coupled methods."""
    for found in (result.value for result in results):
        blocks: list[Block] = [Paragraph(coupled_verdict(found, name), "finding") for name in found.hidden]
        blocks.append(picture("Errors of the predictions for held-out subjects.", coupled_chart(found)))
        blocks += [Paragraph(note, "note") for note in found.notes]
        yield Chapter(_TITLE, [Section(f"The methods compared: {listed(found.hidden)} from {found.observed}", blocks)])
        methods = listed((coupled_method_named(name).label for name in found.methods), most=20)
        yield methods_chapter(
            f"The coupled methods {methods} were compared by cross-validation ({found.design}). Each was fitted to "
            "the held-out surface through its own basis, and judged by the mean symmetric surface distance and the "
            "Dice coefficient."
        )
