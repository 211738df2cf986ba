"""Carry landmarks through the correspondence to every subject's original surface."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import parallel_map, serial_blas
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.core.subject import left_out_sentences
from shapestudio.core.words import listed
from shapestudio.formats.discovery import in_natural_order
from shapestudio.geometry.anatomy.anchors import consensus, onto_surface
from shapestudio.geometry.anatomy.patches import DetailedSurface, Patches
from shapestudio.geometry.mesh import finite_part
from shapestudio.geometry.numbering import points_numbered_like
from shapestudio.geometry.vectors import radius_of
from shapestudio.study.anatomy.anchored import AnchoredLandmarks, anchored
from shapestudio.study.anatomy.reading import gaps_to, shapes_of
from shapestudio.study.anatomy.sources import MEAN, LandmarkSources
from shapestudio.study.anatomy.transferred import TransferredLandmarks
from shapestudio.study.shapes import DOUBTFUL, Shape

# As a share of the shape's radius. A landmark that its sources have nearer to the surface is put on the surface; one
# that is farther, such as a joint's centre, keeps its distance.
_ON_SURFACE = 0.05


@dataclass(frozen=True, eq=False)
class Recipient:
    """One structure of one subject: its original ``shape``, its corresponded ``fit``, and any ``doubt`` of that."""

    shape: Shape
    fit: Surface
    doubt: str = ""


@dataclass(frozen=True, eq=False)
class Recipients:
    """The subjects that landmarks are carried to.

    Attributes
    ----------
    cohorts : mapping of str to Cohort
        By structure.
    originals : sequence of Shape
        The shapes that they were made from, where those are at hand.
    registered : mapping of str to Cohort
        For the structures whose correspondence was made from those originals, every fit, doubtful or not.
    """

    cohorts: Mapping[str, Cohort]
    originals: Sequence[Shape] = ()
    registered: Mapping[str, Cohort] = field(default_factory=dict)

    def of(self, structure: str) -> dict[str, Recipient]:
        """By subject, with the doubtful ones that have a fit."""
        cohort = self.cohorts[structure].unrestricted
        shapes = shapes_of({structure: cohort}, self.originals)
        return {each.subject: Recipient(each, cohort.surface(each.subject)) for each in shapes} | {
            each.shape.subject: each for each in self._doubtful(cohort)
        }

    def _doubtful(self, cohort: Cohort) -> Iterator[Recipient]:
        doubts = {each.subject: each.reason for each in cohort.left_out if each.reason.startswith(DOUBTFUL)}
        fits, usual = self.registered.get(cohort.structure), cohort.surface(cohort.subjects[0])
        for shape in (each for each in self.originals if each.structure == cohort.structure and each.subject in doubts):
            if fits and shape.subject in fits.subjects:
                yield Recipient(shape, fits.surface(shape.subject), doubts[shape.subject])
            elif not fits and len(usual.faces) and (points := points_numbered_like(shape.surface, usual)) is not None:
                yield Recipient(shape, usual.with_points(points), doubts[shape.subject])


@serial_blas
def transferred(sources: LandmarkSources, recipients: Recipients, progress: Progress = SILENT) -> TransferredLandmarks:
    """Give everyone the landmarks. Each source proposes a place, and the consensus is put on the original surface."""
    anchors = anchored(replace(sources, moved={}), recipients.cohorts, recipients.originals)
    if not anchors.names:
        raise ShapeStudioError("there are no landmarks yet; place them on the mean, or load those of a subject")
    groups = {structure: recipients.of(structure) for structure in dict.fromkeys(anchors.structure_of.values())}
    subjects = tuple(in_natural_order({subject for group in groups.values() for subject in group}))
    rows, size = {subject: row for row, subject in enumerate(subjects)}, (len(subjects), len(anchors.names))
    points, given = np.full((*size, 3), np.nan), np.zeros(size, bool)
    disagreement, errors = np.full(size, np.nan), np.full(size, np.nan)
    refined = False
    for (structure, group), part in progress.split(groups.items()):
        names = anchors.names_on(structure)
        columns = [anchors.names.index(name) for name in names]
        patches = _patches(anchors, structure, group, part) if structure in recipients.registered else {}
        refined |= bool(patches)
        locate = partial(_located, anchors, patches, _on_surface(sources, anchors, structure, group))
        found = parallel_map(locate, group.values(), part, "Transferring landmarks")
        for (subject, recipient), (places, spread) in zip(group.items(), found, strict=True):
            row = rows[subject]
            points[row, columns], disagreement[row, columns] = recipient.shape.as_in_file(places), spread
            for column, name, place in zip(columns, names, places, strict=True):
                if name in (own := sources.of_subjects.get(subject, {})):
                    points[row, column], given[row, column] = own[name], True
                    if not recipient.doubt:
                        errors[row, column] = lengths(place - recipient.shape.placed(np.asarray(own[name])))
    doubts = {subject: each.doubt for group in groups.values() for subject, each in group.items() if each.doubt}
    absent = [
        each
        for name, group in groups.items()
        for each in recipients.cohorts[name].left_out
        if each.subject not in group
    ]
    notes = [*anchors.notes, *left_out_sentences(absent)]
    if doubts:
        notes.append(f"The fit is doubtful, so inspect the landmarks of {listed(doubts, most=len(doubts))}.")
    return TransferredLandmarks(
        subjects,
        anchors.names,
        tuple(anchors.structure_of.values()),
        points,
        given,
        disagreement,
        errors,
        tuple(name for own in anchors.anchors.values() if MEAN in own for name in own[MEAN].names),
        refined,
        doubts,
        sources.moved,
        tuple(notes),
    )


def located(sources: LandmarkSources, recipients: Recipients, progress: Progress = SILENT) -> AnchoredLandmarks:
    """``anchored``, with every subject's landmarks where ``transferred`` puts them, for measuring at those."""
    anchors = anchored(sources, recipients.cohorts, recipients.originals)
    if not anchors.names:
        return anchors
    found, given = transferred(sources, recipients, progress), dict[str, dict[str, Array]]()
    for shape in shapes_of({name: recipients.cohorts[name] for name in anchors.anchors}, recipients.originals):
        own = found.of(shape.subject) if anchors.names_on(shape.structure) else {}
        placed = {name: shape.placed(own[name]) for name in anchors.names_on(shape.structure) if name in own}
        given.setdefault(shape.subject, {}).update(placed)
    return replace(anchors, given=given)


def _own_points(anchors: AnchoredLandmarks, structure: str, subject: str) -> Array:
    return np.array([anchors.given[subject][name] for name in anchors.anchors[structure][subject].names])


def _patches(
    anchors: AnchoredLandmarks, structure: str, group: Mapping[str, Recipient], progress: Progress
) -> dict[str, Patches]:
    def cut_out(subject: str) -> Patches:
        return _detailed(group[subject]).patches(_own_points(anchors, structure, subject))

    subjects = [each for each in anchors.anchors[structure] if each in anchors.given and len(group[each].fit.faces)]
    return dict(zip(subjects, parallel_map(cut_out, subjects, progress.quiet()), strict=True))


def _detailed(recipient: Recipient) -> DetailedSurface:
    return DetailedSurface(finite_part(recipient.shape.surface), recipient.fit)


def _on_surface(
    sources: LandmarkSources, anchors: AnchoredLandmarks, structure: str, group: Mapping[str, Recipient]
) -> Array:
    """(K,) whether each of a structure's landmarks belongs on the surface."""
    gaps: dict[str, list[float]] = {name: [] for name in anchors.names_on(structure)}
    for source, own in anchors.anchors[structure].items():
        if source in anchors.given:
            points, surface = _own_points(anchors, structure, source), group[source].shape.surface
            radius = radius_of(group[source].fit.points)
        else:
            marked = sources.of_means[structure]
            points, surface = np.array([marked.landmarks[name] for name in own.names]), marked.surface
            radius = radius_of(surface.points)
        for name, gap in zip(own.names, gaps_to(points, surface), strict=True):
            gaps.get(name, []).append(gap / radius)
    return np.array([np.median(each) <= _ON_SURFACE for each in gaps.values()])


def _located(
    anchors: AnchoredLandmarks, patches: Mapping[str, Patches], on_surface: Array, recipient: Recipient
) -> tuple[Array, Array]:
    """Where the other sources put a subject's landmarks (K, 3), and their disagreement (K,). NaN if there are none."""
    subject, structure = recipient.shape.key
    names, votes = anchors.names_on(structure), anchors.votes(structure, recipient.fit.points)
    if subject in anchors.given:
        votes.pop(subject, None)
    if not votes:
        return np.full((len(names), 3), np.nan), np.full(len(names), np.nan)
    if with_patches := patches.keys() & votes.keys():
        detailed = _detailed(recipient)
        for source in with_patches:
            rows = [names.index(name) for name in anchors.anchors[structure][source].names]
            votes[source][rows] = detailed.refined(patches[source], votes[source][rows])
    cast = np.array(list(votes.values()))
    places, counts = consensus(cast), np.isfinite(cast).all(axis=-1).sum(axis=0)
    spread = np.sqrt(np.nansum((cast - places) ** 2, axis=(0, 2)) / np.maximum(counts, 1))
    wanted = on_surface & (counts > 0)
    places[wanted] = onto_surface(places[wanted], recipient.shape.surface)
    return places, np.where(counts > 1, spread, np.nan)
