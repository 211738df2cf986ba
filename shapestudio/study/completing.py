"""Loaded fragments and cut-off organs through a model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.executor import parallel_map
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.volume import Volume
from shapestudio.fitting.completion import INTERVAL, Completion, complete
from shapestudio.formats.atomic import refuse_to_replace
from shapestudio.formats.discovery import known_suffix
from shapestudio.formats.tables import write_csv
from shapestudio.formats.volumes import VOLUME_SUFFIXES, read_label_map
from shapestudio.geometry.pieces import joined
from shapestudio.geometry.topology import face_areas
from shapestudio.geometry.vectors import dots
from shapestudio.models.shape_model import ShapeModel
from shapestudio.study.exports import file_name, write_meshes
from shapestudio.study.mending import mended_pieces
from shapestudio.study.reconstructing import shapes_for
from shapestudio.study.shapes import Shape

_EDGE_SLACK = 0.25  # voxels; smoothing can pull a small cap inside the last slice
_THICK_SLICES = 1.5


def complete_shape(
    model: ShapeModel, shape: Shape, samples: int = 0, seed: int = 0, progress: Progress = SILENT
) -> Completion:
    """A cut may leave several pieces, so every sizeable one counts."""
    try:
        surface = shape.surface
        if len(surface.faces):
            surface = joined(piece.surface for piece in mended_pieces(surface, progress.quiet()))
        return complete(model, surface, samples, seed, progress, _cut_directions(shape, progress.quiet()))
    except ShapeStudioError as error:
        raise FileError(shape.source, f"cannot be completed: {error}") from None


def complete_shapes(
    model: ShapeModel, shapes: Sequence[Shape], samples: int = 0, seed: int = 0, progress: Progress = SILENT
) -> dict[str, Completion]:
    """Each subject's completion. Where a subject has several structures, the model's own is taken."""
    own = shapes_for(model.structure, shapes)
    found = parallel_map(
        lambda shape: complete_shape(model, shape, samples, seed, progress.quiet()), own, progress, "Completing"
    )
    return dict(zip((shape.subject for shape in own), found, strict=True))


def complete_cut_off(model: ShapeModel, shape: Shape, progress: Progress = SILENT) -> tuple[Shape, Completion]:
    """The shape with an estimate in place of its cap. ``model`` should come from subjects that are whole."""
    completion = complete_shape(model, shape, progress=progress)
    doubts = tuple(doubt for doubt in shape.doubts if doubt.kind != "cut off")
    return replace(shape, surface=completion.surface, doubts=doubts), completion


def _cut_directions(shape: Shape, progress: Progress) -> Array:
    """(C, 3) outwards through the ends at which a label map stops short, each one slice long.

    Between thick slices a cap comes out domed, and its form alone no longer tells it from anatomy.
    """
    if not (known_suffix(shape.source, VOLUME_SUFFIXES) and shape.source.is_file()):
        return np.empty((0, 3))
    label_map = read_label_map(shape.source, progress)
    grid = Volume(label_map.layers[0].values, shape.adjustment @ label_map.layers[0].matrix)
    # Heights in voxels towards each of the grid's six sides.
    sides = np.vstack([np.eye(3), -np.eye(3)])
    heights = grid.to_index(shape.surface.points) @ sides.T
    tops = heights.max(axis=0)
    edges = np.append(np.subtract(label_map.shape, label_map.corner) - 1, label_map.corner)
    cut = (tops > edges - _EDGE_SLACK) & (not label_map.cropped_to_labels)
    if not cut.any() and grid.spacing.max() > _THICK_SLICES * grid.spacing.min():
        # The labels stop within the image, and so at the blunter of their two end slices.
        bluntness = face_areas(shape.surface) @ (heights[shape.surface.faces[:, 0]] > tops - 0.5)
        cut[np.argmax(bluntness * (np.arange(6) % 3 == grid.spacing.argmax()))] = True
    slopes = sides[cut] @ np.linalg.inv(grid.matrix[:3, :3])
    return slopes / dots(slopes, slopes)[:, None]


def summary(completion: Completion) -> str:
    missing = ~completion.observed
    if not missing.any():
        return "no part of the surface is missing"
    return (
        f"{missing.mean():.0%} of the surface is estimated, with a {INTERVAL:.0%} interval of "
        f"±{completion.uncertainty[missing].mean():.1f} mm on average"
    )


def write_completions(
    folder: str | Path,
    completions: Mapping[str, Completion],
    mesh_format: str = "ply",
    inputs: Iterable[Path] = (),
    progress: Progress = SILENT,
) -> None:
    """``<subject>.<format>``, ``<subject>_uncertainty.csv``, and any samples in ``samples/``."""
    inputs = list(inputs)
    tables = {subject: Path(folder, f"{file_name(subject)}_uncertainty.csv") for subject in completions}
    samples = {
        f"{subject}_synthetic_{number}": sample
        for subject, completion in completions.items()
        for number, sample in enumerate(completion.samples, 1)
    }
    sample_paths = [Path(folder, "samples", f"{file_name(name)}.{mesh_format}") for name in samples]
    refuse_to_replace(inputs, [*tables.values(), *sample_paths])
    surfaces = {subject: completion.surface for subject, completion in completions.items()}
    write_meshes(folder, surfaces, mesh_format, inputs, progress.part(0.0, 0.5))
    write_meshes(Path(folder, "samples"), samples, mesh_format, inputs, progress.part(0.5, 1.0))
    for subject, completion in completions.items():
        rows = zip(completion.observed.astype(int).tolist(), completion.uncertainty.tolist(), strict=True)
        header = ["point", "observed", f"interval_{100 * INTERVAL:.0f}_mm"]
        write_csv(tables[subject], header, ([point, *row] for point, row in enumerate(rows)))
