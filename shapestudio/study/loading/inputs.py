"""The one entry for everything that a user drops: meshes, label maps and point sets, as files or folders."""

import re
from collections import Counter
from collections.abc import Collection, Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np

from shapestudio.core.ambiguity import BY_EVIDENCE, ReadOptions
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import is_remembering, on_cluster, parallel_map, spread
from shapestudio.core.limits import check_cohort_size, room_for
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Surface
from shapestudio.core.subject import LeftOut
from shapestudio.core.words import counted, listed
from shapestudio.formats.discovery import (
    Found,
    Search,
    ShapeFile,
    as_text,
    find_files,
    in_natural_order,
    known_suffix,
    scans_note,
)
from shapestudio.formats.layout import described, name_files
from shapestudio.formats.meshes.files import MESH_SUFFIXES
from shapestudio.formats.points.files import POINT_SUFFIXES, holds_other_data
from shapestudio.formats.volumes.files import VOLUME_SUFFIXES
from shapestudio.formats.volumes.label_maps import NOT_LABELS
from shapestudio.formats.volumes.voxels import Segment
from shapestudio.study.loading.labels import LabelChoice, same_name
from shapestudio.study.loading.point_shapes import point_shapes
from shapestudio.study.loading.readings import Reading, content_digest, read_file, read_unchanged
from shapestudio.study.quality.table import with_recorded_quality
from shapestudio.study.shapes import Loaded, Shape

SHAPE_SUFFIXES = (*MESH_SUFFIXES, *VOLUME_SUFFIXES, *POINT_SUFFIXES)
# Memory then depends on the largest volume, not on the cores.
_MAX_FILES_AT_ONCE = 4
_FILES_BETWEEN_MEMORY_CHECKS = 32
_MASK_VALUES = {"1", "255"}
# For each file, the structures to take from it; None for all that it holds.
_Wanted = Mapping[ShapeFile, Mapping[str, LabelChoice] | None]


@dataclass(frozen=True)
class Offer:
    """A structure that label maps hold.

    Attributes
    ----------
    name, labels : str
        ``structures[name] = labels`` chooses it.
    subjects : int
        How many subjects have it.
    colour : tuple of float
        Red, green and blue from 0 to 1, if the files give a colour.
    """

    name: str
    labels: str
    subjects: int
    colour: tuple[float, ...] = ()


def load_shapes(
    paths: Iterable[str | Path],
    structures: Mapping[str, str] | None = None,
    progress: Progress = SILENT,
    options: ReadOptions = BY_EVIDENCE,
    *,
    originals: bool = False,
) -> Loaded:
    """Read the shapes in files and folders. A bad file does not stop the others.

    Meshes keep their numbering and their faults, since they may correspond already.

    Parameters
    ----------
    paths : iterable of str or Path
        Meshes, label maps or point sets, or folders of them.
    structures : mapping of str to str, optional
        Each name's labels: ``3``, ``2+3``, a segment's or a file's name, each perhaps followed by ``:left``,
        ``:right`` or ``:largest``. By default, every label found is a structure.
    progress : Progress
    options : ReadOptions
        The answers to earlier refusals.
    originals : bool
        Where a corresponded cohort was written among the files that it was made from, read those files.

    Returns
    -------
    Loaded
        The shapes, in LPS millimetres, by structure and then by subject; and notes on how the files were read.

    Raises
    ------
    AmbiguityError
        If the files can be read in several ways, and ``options`` does not say which.
    """
    files, found = _find(paths, options, progress, originals)
    check_cohort_size(len({file.subject for file in files}))
    choices = {name: LabelChoice.parse(labels) for name, labels in (structures or {}).items()}
    wanted = _wanted(files, choices) if choices else dict.fromkeys(files)
    readings = _read(wanted, found, progress, options)
    if choices:
        _record_choices(readings, choices)
    else:
        _name_labels(readings)
    points = point_shapes({r.file: r.specimens for r in readings if r.specimens}, options.missing_points)
    shapes = [*_one_shape_each(readings), *points.shapes]
    shapes = [replace(shape, read_options=options) for shape in _in_order(shapes, list(choices))]
    left_out = [*_left_out(readings, shapes), *_without_files(files, wanted, choices), *points.left_out]
    colours = {name: colour for reading in readings for name, colour in reading.colours.items() if len(colour) == 3}
    notes = (*_layout_note(readings, shapes, found), *found.notes, *points.notes)
    return with_recorded_quality(
        Loaded(tuple(shapes), tuple(found.refused), tuple(left_out), colours, notes), originals
    )


def labels_on_offer(
    paths: Iterable[str | Path], progress: Progress = SILENT, options: ReadOptions = BY_EVIDENCE
) -> list[Offer]:
    """List the structures in label maps, without making their surfaces.

    Parameters
    ----------
    paths : iterable of str or Path
        Files or folders. Meshes among them offer nothing.
    progress : Progress
    options : ReadOptions

    Returns
    -------
    list of Offer
        In natural order.
    """
    files, found = _find(paths, options, progress)
    readings = _read({file: {} for file in files if known_suffix(file.path, VOLUME_SUFFIXES)}, found, progress, options)
    names = _label_names(readings)
    offers: dict[str, Offer] = {}
    for reading in readings:
        for segment in {segment.key: segment for segment in reading.segments or ()}.values():
            name = names[reading.file.structure][segment.key]
            offer = offers.get(name, Offer(name, _choice_of(reading.file, segment, name), 0, segment.colour))
            offers[name] = replace(offer, subjects=offer.subjects + 1)
    return [offers[name] for name in in_natural_order(offers)]


def _find(
    paths: Iterable[str | Path], options: ReadOptions, progress: Progress, originals: bool = False
) -> tuple[list[ShapeFile], Found]:
    """Landmarks and tables that lie among meshes or label maps are not shapes of their own."""
    verdicts: dict[str, bool] = {}

    def is_scan(path: Path) -> bool:
        """Every subject's ``ct.nii.gz`` is a scan if the first one is."""
        key = str(path) if any(map(str.isdigit, path.name)) else path.name
        if key not in verdicts and known_suffix(path, VOLUME_SUFFIXES):
            verdicts[key] = _is_scan(read_file(ShapeFile(path, "", ""), {}, progress.quiet(), options))
        return verdicts.get(key, False)

    search = Search((*MESH_SUFFIXES, *VOLUME_SUFFIXES), POINT_SUFFIXES, holds_other_data, is_scan, originals)
    found = find_files(paths, search)
    return name_files(found, search, options.layout), found


def _is_scan(reading: Reading) -> bool:
    return reading.refusal is not None and reading.refusal.cause == NOT_LABELS


def _layout_note(readings: Sequence[Reading], shapes: Sequence[Shape], found: Found) -> list[str]:
    """States the layout, unless there was nothing to decide: one plain folder, or a cohort of ours."""
    is_plain = all(r.file.structure == as_text(r.file.path.parent.name) for r in readings)
    if not shapes or found.cohort or (is_plain and len({r.file.path.parent for r in readings}) == 1):
        return []
    files = [ShapeFile(shape.source, shape.subject, shape.structure) for shape in shapes]
    return [f"The files were read as {described(files)}."]


def _in_order(shapes: Sequence[Shape], chosen: Sequence[str]) -> list[Shape]:
    """By structure, the chosen ones first, and then by subject."""
    order = dict.fromkeys([*chosen, *in_natural_order({shape.structure for shape in shapes})])
    structures = {name: rank for rank, name in enumerate(order)}
    subjects = {name: rank for rank, name in enumerate(in_natural_order({shape.subject for shape in shapes}))}
    return sorted(shapes, key=lambda shape: (structures[shape.structure], subjects[shape.subject]))


def _without_files(files: Sequence[ShapeFile], wanted: _Wanted, chosen: Collection[str]) -> list[LeftOut]:
    """The subjects that have no file for a chosen structure."""
    sought = {(file.subject, name) for file, own in wanted.items() for name in own or ()}
    subjects = in_natural_order({file.subject for file in files}) if chosen else ()
    lacking = (key for key in product(subjects, chosen) if key not in sought)
    return [LeftOut(subject, name, "it has no such file") for subject, name in lacking]


def _wanted(files: Sequence[ShapeFile], choices: Mapping[str, LabelChoice]) -> dict[ShapeFile, dict[str, LabelChoice]]:
    """Where a subject has a file for each structure, a choice may name the file."""
    groups = in_natural_order({file.structure for file in files})
    wanted: dict[ShapeFile, dict[str, LabelChoice]] = {}
    for name, choice in choices.items():
        by_labels = [group for group in groups if same_name(group, choice.labels) and not group.isdigit()]
        named = by_labels or [group for group in groups if same_name(group, name)]
        for file in files:
            if not named or file.structure in named:
                # A file named after one of its segments still holds the others.
                whole = by_labels and not known_suffix(file.path, [".seg.nrrd"])
                wanted.setdefault(file, {})[name] = replace(choice, labels="") if whole else choice
    return wanted


def _read(wanted: _Wanted, found: Found, progress: Progress, options: ReadOptions) -> list[Reading]:
    """The files that could be read. The others are added to the refusals of ``found``, or to its notes."""
    by_file = {reading.file: reading for reading in _within_memory(_readings(wanted, progress, options), len(wanted))}
    readings = [by_file[file] for file in wanted]
    scans = {} if all(map(_is_scan, readings)) else _scans_beside_labels(readings)
    found.refused += [r.refusal for r in readings if r.refusal and r.file not in scans]
    found.notes += [scans_note(name, count) for name, count in Counter(scans.values()).items()]
    return [reading for reading in readings if not reading.refusal]


def _scans_beside_labels(readings: Sequence[Reading]) -> dict[ShapeFile, str]:
    """Scans in a folder or under a name of their own, such as ``case#_ct``, each with that name.

    A lone scan among like-named label maps is a subject's wrong file, and is not one of these.
    """
    patterns = {r.file: (r.file.structure, re.sub(r"\d+", "#", r.file.subject)) for r in readings}
    counts = Counter(patterns.values())
    with_labels = {patterns[reading.file] for reading in readings if not _is_scan(reading)}
    structures = {structure for structure, _ in with_labels}
    scans = {}
    for file, (structure, pattern) in patterns.items():
        if structure not in structures:
            scans[file] = structure
        elif (structure, pattern) not in with_labels and counts[structure, pattern] > 1:
            scans[file] = pattern
    return scans


def _readings(wanted: _Wanted, progress: Progress, options: ReadOptions) -> Generator[Reading, None, None]:
    """Label maps are tasks, which a cluster may run and a checkpoint keep. Other files are quicker read here."""
    volumes: dict[ShapeFile, str | None] = {file: None for file in wanted if known_suffix(file.path, VOLUME_SUFFIXES)}
    share = len(volumes) / max(len(wanted), 1)
    of_volumes, of_others = progress.part(0, share), progress.part(share, 1)
    if volumes and (on_cluster() or is_remembering()):
        digests = parallel_map(lambda file: content_digest(file.path), volumes, progress.quiet())
        volumes = dict(zip(volumes, digests, strict=True))
    if jobs := [(file, wanted[file], digest) for file, digest in volumes.items()]:
        yield from spread(
            read_unchanged, options, jobs, of_volumes, "Reading label maps", _MAX_FILES_AT_ONCE, _is_sound
        )
    for file in of_others.track([file for file in wanted if file not in volumes], "Reading shapes"):
        yield read_file(file, wanted[file], progress.quiet(), options)


def _is_sound(reading: Reading) -> bool:
    return not reading.refusal


def _within_memory(readings: Generator[Reading, None, None], count: int) -> list[Reading]:
    """Refuses as soon as the first files show that the rest will not fit. Corresponded meshes share their faces."""
    kept, held = [], 0
    latest: dict[str, Surface] = {}
    with closing(readings):
        for done, reading in enumerate(readings, 1):
            held += sum(specimen.points.nbytes for specimen in reading.specimens)
            for name, shape in reading.shapes.items():
                surface = shape.surface
                if name in latest and np.array_equal(latest[name].faces, surface.faces):
                    reading.shapes[name] = replace(shape, surface=latest[name].with_points(surface.points))
                else:
                    latest[name], held = surface, held + surface.faces.nbytes
                held += surface.points.nbytes
            kept.append(reading)
            # Until the average can be trusted, only the next file must fit.
            ahead = count - done if done % _FILES_BETWEEN_MEMORY_CHECKS == 0 else min(count - done, 1)
            # Whatever comes next, a cohort or a check, takes one more copy of all.
            needed = held / done * (done + 2 * ahead)
            room_for(needed, f"loading {counted(count, 'file')}", "use fewer or smaller files")
    return kept


def _label_names(readings: Sequence[Reading]) -> dict[str, dict[str, str]]:
    """For each group of like-named label maps, the structure that each segment's name or value stands for."""
    groups: dict[str, list[Reading]] = {}
    for reading in readings:
        if reading.segments is not None:
            groups.setdefault(reading.file.structure, []).append(reading)
    names: dict[str, dict[str, str]] = {}
    spellings: dict[str, str] = {}
    for group, members in groups.items():
        held = [reading.segments or () for reading in members]
        values = {segment.key for segments in held for segment in segments if not segment.name}
        masks = all(len(segments) <= 1 for segments in held) and (len(values) == 1 or values <= _MASK_VALUES)
        names[group] = {value: group if masks else f"label_{value}" for value in values}
        for segment in (segment for segments in held for segment in segments if segment.name):
            names[group][segment.key] = spellings.setdefault(segment.name.strip().casefold(), segment.name.strip())
    claims = Counter(
        (reading.file.subject, name)
        for group, members in groups.items()
        for reading in members
        for name in set(names[group].values())
    )
    if max(claims.values(), default=0) > 1:  # such as ed/ and es/ with the same labels
        return {group: {key: f"{group}_{name}" for key, name in own.items()} for group, own in names.items()}
    return names


def _choice_of(file: ShapeFile, segment: Segment, structure: str) -> str:
    """The text that chooses a segment. A mask goes by its file's name."""
    return structure if structure == file.structure and not segment.name else segment.key


def _record_choices(readings: Sequence[Reading], choices: Mapping[str, LabelChoice]) -> None:
    for reading in readings:
        if reading.segments:
            reading.shapes = {
                name: replace(each, label_choice=str(choices[name])) for name, each in reading.shapes.items()
            }


def _name_labels(readings: Sequence[Reading]) -> None:
    names = _label_names(readings)
    for reading in readings:
        if reading.segments is None:
            continue
        own = names[reading.file.structure]
        choices = {each.key: _choice_of(reading.file, each, own[each.key]) for each in reading.segments}
        reading.shapes = {
            own[key]: replace(shape, structure=own[key], label_choice=choices[key])
            for key, shape in reading.shapes.items()
        }
        reading.colours = {own[key]: colour for key, colour in reading.colours.items()}
        lacking = "it lacks that label" if reading.segments else "its label map is empty"
        failed = {own[key]: reason for key, reason in reading.reasons.items()}
        reading.reasons = dict.fromkeys(in_natural_order(own.values()) or [reading.file.structure], lacking) | failed


def _one_shape_each(readings: Sequence[Reading]) -> list[Shape]:
    shapes: dict[tuple[str, str], Shape] = {}
    for shape in (shape for reading in readings for shape in reading.shapes.values()):
        first = shapes.setdefault((shape.subject, shape.structure), shape)
        if first is not shape:
            files = listed([str(first.source), str(shape.source)])
            raise ShapeStudioError(f"{files} both give {shape.subject} a {shape.structure}; load one set at a time")
    return list(shapes.values())


def _left_out(readings: Sequence[Reading], shapes: Sequence[Shape]) -> list[LeftOut]:
    given = {(shape.subject, shape.structure) for shape in shapes}
    reasons = {(r.file.subject, name): reason for r in readings for name, reason in r.reasons.items()}
    return [LeftOut(*key, reason) for key, reason in reasons.items() if key not in given]
