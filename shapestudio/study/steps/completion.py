"""Loaded fragments and cut-off organs through a model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.executor import parallel_map
from shapestudio.core.file_names import file_names
from shapestudio.core.progress import SILENT, Progress
from shapestudio.fitting.completion.complete import INTERVAL, Completion, complete
from shapestudio.formats.atomic import all_or_nothing, refuse_to_replace
from shapestudio.formats.exports import exporting
from shapestudio.formats.tables.delimited import write_csv
from shapestudio.geometry.pieces import joined
from shapestudio.models.shape_model import ShapeModel
from shapestudio.study.export.results import write_meshes
from shapestudio.study.quality.pieces import repaired_pieces
from shapestudio.study.shapes import QualityIssue, Shape
from shapestudio.study.steps.reconstruction import shapes_for


def complete_shape(
    model: ShapeModel, shape: Shape, samples: int = 0, seed: int = 0, progress: Progress = SILENT
) -> Completion:
    """Complete a loaded fragment or cut-off organ.

    A cut may leave several pieces, so every sizeable one counts.

    Parameters
    ----------
    model : ShapeModel
    shape : Shape
        As ``read_shapes`` gives it. A label map's known cuts are used.
    samples, seed, progress
        As for ``complete``.

    Returns
    -------
    Completion
    """
    try:
        surface = shape.surface
        if len(surface.faces):
            surface = joined(piece.surface for piece in repaired_pieces(surface, progress.quiet()))
        return complete(model, surface, samples, seed, progress, shape.cut_directions @ shape.adjustment[:3, :3].T)
    except ShapeStudioError as error:
        raise FileError(shape.source, f"cannot be completed: {error}") from None


def complete_shapes(
    model: ShapeModel, shapes: Sequence[Shape], samples: int = 0, seed: int = 0, progress: Progress = SILENT
) -> dict[str, Completion]:
    """``complete_shape`` for several subjects.

    Parameters
    ----------
    model : ShapeModel
    shapes : sequence of Shape
        Where a subject has several structures, the model's own is taken.
    samples, seed, progress
        As for ``complete``.

    Returns
    -------
    dict of str to Completion
        By subject.
    """
    own = shapes_for(model.structure, shapes)
    found = parallel_map(
        lambda shape: complete_shape(model, shape, samples, seed, progress.quiet()), own, progress, "Completing"
    )
    return dict(zip((shape.subject for shape in own), found, strict=True))


def complete_cut_off(model: ShapeModel, shape: Shape, progress: Progress = SILENT) -> Shape:
    """The shape with an estimate in place of its cap. ``model`` should come from subjects that are whole."""
    completion = complete_shape(model, shape, progress=progress)
    kept = (issue for issue in shape.issues if issue.kind != "cut off")
    issues = (*kept, QualityIssue("estimated", summary(completion)))
    return replace(shape, surface=completion.surface, issues=issues, decision="")


def summary(completion: Completion) -> str:
    """A clause on how much of the surface is estimated, and how surely."""
    missing = ~completion.observed
    if not missing.any():
        return "no part of the surface is missing"
    return (
        f"{missing.mean():.0%} of the surface is estimated, with a {INTERVAL:.0%} interval of "
        f"±{completion.uncertainty[missing].mean():.1f} mm on average"
    )


@all_or_nothing()
def write_completions(
    folder: str | Path,
    completions: Mapping[str, Completion],
    mesh_format: str = "ply",
    inputs: Iterable[Path] = (),
    progress: Progress = SILENT,
) -> None:
    """Write ``<subject>.<format>``, ``<subject>_uncertainty.csv``, and any samples in ``samples/``.

    Parameters
    ----------
    folder : str or Path
    completions : mapping of str to Completion
    mesh_format : str
    inputs : iterable of Path
        Files that must not be replaced.
    progress : Progress
    """
    inputs, stems = list(inputs), file_names(completions)
    header = ["point", "observed", f"interval_{100 * INTERVAL:.0f}_mm"]
    for subject, completion in progress.track(completions.items(), "Writing completions"):
        stem = stems[subject]
        table = Path(folder, f"{stem}_uncertainty.csv")
        samples = {f"{stem}_synthetic_{number}": sample for number, sample in enumerate(completion.samples, 1)}
        rows = zip(completion.observed.astype(int).tolist(), completion.uncertainty.tolist(), strict=True)
        refuse_to_replace(inputs, [table])
        with exporting(folder, f"completion of {subject}", inputs):
            write_meshes(folder, {stem: completion.surface}, mesh_format, inputs)
            write_meshes(Path(folder, "samples"), samples, mesh_format, inputs)
            write_csv(table, header, ([point, *row] for point, row in enumerate(rows)))
