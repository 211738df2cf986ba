"""One file, read once for all the structures that are wanted of it."""

import hashlib
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from shapestudio.core.ambiguity import BY_EVIDENCE, ReadOptions
from shapestudio.core.cluster import ClusterError
from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.file_formats import format_of
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Surface
from shapestudio.core.words import listed
from shapestudio.formats.discovery import ShapeFile
from shapestudio.formats.meshes.files import read_mesh
from shapestudio.formats.points.files import read_point_sets
from shapestudio.formats.points.specimen import Specimen
from shapestudio.formats.readable import check_readable
from shapestudio.formats.volumes.files import read_label_map, volume_format
from shapestudio.formats.volumes.label_maps import LabelMap
from shapestudio.formats.volumes.nifti import IMAGE_SUFFIXES
from shapestudio.formats.volumes.voxels import MAX_VOXEL_BYTES, Segment
from shapestudio.study.loading.labels import LabelChoice
from shapestudio.study.shapes import QualityIssue, Shape

MAX_STRUCTURES = 256
_PRECISION_IN_VOXELS = 0.002
_HEADER_BYTES = 2**20
_DATA_FILE = re.compile(rb"(?i)data ?file\s*[:=][=:\s]*([^\r\n\0]{1,255})")


@dataclass
class Reading:
    """What one file gave. Mappings go by structure or, where none was chosen, by the segments' keys.

    Attributes
    ----------
    file : ShapeFile
    shapes : dict of Shape
    reasons : dict of str
        Why a structure that was wanted is not among ``shapes``.
    colours : dict of tuple
        Red, green and blue from 0 to 1, or nothing.
    segments : tuple of Segment, optional
        All that a label map holds. None for any other file.
    specimens : list of Specimen
        The point sets that it holds.
    refusal : FileError, optional
        Why it could not be read.
    """

    file: ShapeFile
    shapes: dict[str, Shape] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    colours: dict[str, tuple[float, ...]] = field(default_factory=dict)
    segments: tuple[Segment, ...] | None = None
    specimens: list[Specimen] = field(default_factory=list)
    refusal: FileError | None = None


def read_file(
    file: ShapeFile, choices: Mapping[str, LabelChoice] | None, progress: Progress, options: ReadOptions = BY_EVIDENCE
) -> Reading:
    """Read a mesh, a label map or a point set.

    Parameters
    ----------
    file : ShapeFile
    choices : mapping of str to LabelChoice, or None
        The structures to make of it. None takes all that it holds; an empty mapping only lists its segments.
    progress : Progress
    options : ReadOptions

    Returns
    -------
    Reading
        A file that cannot be read gives its ``refusal``. Only an ``AmbiguityError`` is raised.
    """
    reading = Reading(file)
    try:
        if volume_format(file.path):
            _read_labels(reading, choices, progress, options)
        elif format_of(file.path, "points"):
            reading.specimens = read_point_sets(file.path, options)
        elif format_of(file.path, "mesh"):
            _read_mesh(reading, choices, progress, options)
        else:
            check_readable(file.path, sys.maxsize)
            raise FileError(file.path, "is not a mesh, a label map or a point set in a format that ShapeStudio knows")
    except FileError as error:
        reading.refusal = error
    return reading


def read_unchanged(
    options: ReadOptions | None, job: tuple[ShapeFile, Mapping[str, LabelChoice] | None, str | None], progress: Progress
) -> Reading:
    """``read_file`` as a task, which may run later or elsewhere. The job ends with the ``content_digest``, if any."""
    file, choices, digest = job
    if digest is not None and content_digest(file.path) != digest:
        raise ClusterError(f"{file.path}: has changed during the run, or a worker does not find it under this path")
    return read_file(file, choices, progress, options or BY_EVIDENCE)


def content_digest(path: Path) -> str:
    """Of an image, with the file of voxels that its header may name. Empty if it cannot be read."""
    with suppress(OSError, FileError):
        check_readable(path, 2 * MAX_VOXEL_BYTES)
        with path.open("rb") as file:
            names = _DATA_FILE.findall(file.read(_HEADER_BYTES))
        beside = [path.parent / name.decode(errors="surrogateescape").strip() for name in names]
        if path.suffix.lower() == ".hdr":
            beside += map(path.with_suffix, (*IMAGE_SUFFIXES, ".mat"))
        inside = (part for part in beside if part.is_file() and part.resolve().is_relative_to(path.parent.resolve()))
        return "".join(map(file_digest, [path, *inside]))
    return ""


def file_digest(path: Path) -> str:
    """The SHA-256 of a file, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_labels(
    reading: Reading, choices: Mapping[str, LabelChoice] | None, progress: Progress, options: ReadOptions
) -> None:
    file = reading.file
    label_map = read_label_map(file.path, progress, options)
    reading.segments = label_map.segments
    if choices is None:
        if len(label_map.segments) > MAX_STRUCTURES:
            raise FileError(file.path, f"has more than {MAX_STRUCTURES} labels; choose the structures")
        choices = {segment.key: LabelChoice(segment.key) for segment in label_map.segments}
    if not choices:
        return
    # These bring scipy, which loading meshes does without.
    from shapestudio.study.loading.label_shapes import all_pieces, cut_directions, label_pieces
    from shapestudio.study.loading.slipped_slices import realigned
    from shapestudio.study.quality.pieces import chosen_piece

    label_map, slips = (label_map, ()) if options.slipped_slices else realigned(label_map)
    pieces_of = cache(partial(label_pieces, label_map, progress=progress))
    for name, choice in choices.items():
        try:
            segments, missing = choice.among(label_map.segments)
            piece = chosen_piece(pieces_of(segments), choice.piece) if choice.piece else all_pieces(pieces_of(segments))
        except ShapeStudioError as error:
            reading.reasons[name] = str(error)
            continue
        lacks = (
            (QualityIssue("missing label", f"has no label {listed(missing, 'or')} of {choice.labels}"),)
            if missing
            else ()
        )
        shape = Shape(file.subject, name, _rounded(piece.surface, label_map), file.path, piece.issues + lacks + slips)
        reading.shapes[name] = replace(
            shape,
            cut_directions=cut_directions(piece.surface, label_map),
            oriented=_states_axes(label_map),
            voxel=label_map.layers[0].matrix[:3, :3].T,
            labels=tuple(segment.value for segment in segments),
            colour=segments[0].colour,
        )
        reading.colours[name] = segments[0].colour


def _rounded(surface: Surface, label_map: LabelMap) -> Surface:
    """Digits far below a voxel mean nothing, and would be most of a project's size."""
    step = 2 ** np.floor(np.log2(_PRECISION_IN_VOXELS * label_map.layers[0].spacing.min()))
    return surface.with_points(np.round(surface.points / step) * step)


def _states_axes(label_map: LabelMap) -> bool:
    """An array that was saved without its geometry lies along x, y and z from the origin, whatever it claims."""
    grid = label_map.layers[0]
    axes = np.abs(grid.matrix[:3, :3]) / grid.spacing
    origin = np.abs(grid.to_world(-np.array(label_map.corner)))
    return not (np.allclose(axes, np.eye(3)) and (origin <= 1.01 * grid.spacing).all())


def _read_mesh(
    reading: Reading, choices: Mapping[str, LabelChoice] | None, progress: Progress, options: ReadOptions
) -> None:
    """A mesh counts as a mask: its only label is 1."""
    file = reading.file
    surface = read_mesh(file.path, options)
    for name, choice in ({file.structure: LabelChoice()} if choices is None else choices).items():
        if choice.labels not in ("", "1"):
            reading.reasons[name] = f"it is a mesh, whose only label is 1, not {choice.labels}"
        elif not choice.piece:
            reading.shapes[name] = Shape(file.subject, name, surface, file.path)
        else:
            from shapestudio.study.quality.pieces import chosen_piece, repaired_pieces

            try:
                piece = chosen_piece(repaired_pieces(surface, progress), choice.piece)
                reading.shapes[name] = Shape(file.subject, name, piece.surface, file.path, piece.issues)
            except ShapeStudioError as error:
                reading.reasons[name] = str(error)
