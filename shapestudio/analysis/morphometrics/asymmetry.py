"""How the left differs from the right: on average, and in each individual."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shapestudio.analysis.morphometrics.pairing import outward_normals
from shapestudio.analysis.morphometrics.point_names import point_names
from shapestudio.analysis.morphometrics.procrustes_anova import AnovaRow, Side, anova, paired_p
from shapestudio.analysis.morphometrics.sides import (
    Sides,
    Symmetry,
    halves_of,
    has_both_sides,
    sides_between,
    sides_within,
    with_table_identities,
)
from shapestudio.analysis.statistics.association import associate
from shapestudio.analysis.statistics.question import DEFAULT_PERMUTATIONS, Question
from shapestudio.analysis.statistics.response import Response
from shapestudio.analysis.statistics.results import Association
from shapestudio.core.arrays import Array, lengths
from shapestudio.core.covariates import Covariates
from shapestudio.core.covariates.computed import ComputedColumn
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import serial_blas
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.core.subject import SIDES, Subject
from shapestudio.core.words import Displayed
from shapestudio.geometry.procrustes import Alignment, align_shapes, best_pose
from shapestudio.geometry.vectors import dots, radius_of

# In radii: below this, the sides differ only by the rounding of a mesh file.
_ROUNDING = 2e-6
# In sagittas: on symmetric surfaces, no interpolated partner was off by more than this.
_INTERPOLATION_ERROR = 0.15


@dataclass(frozen=True, eq=False)
class Asymmetry(Displayed):
    """The asymmetry of N individuals at M points. Distances are root mean squares over the points, in mm.

    A difference is the right side less the left or, within one object, the shape less its mirror image.

    Attributes
    ----------
    structure : str
    symmetry : {"object", "matching"}
        Within one object, or between a left and a right one.
    terms : tuple of AnovaRow
        Individual, side (directional asymmetry), their interaction (fluctuating asymmetry), and any residual.
    directional : Association
        The test of the mean difference, with its corrected map.
    fluctuation : array (M,)
        At each point, the standard deviation of the individuals' differences.
    differences : array (N, M)
        Each individual's: on a surface outward, and at a landmark its length.
    total, fluctuating : array (N,)
        Each individual's distance between the sides; and the same once the mean difference is taken away.
    along_mean : array (N,)
        How far each difference goes the way of the mean one; negative if it goes against it.
    size_differences : array (N,) or None
        For "matching": the right side's centroid size over the left's, less 1.
    p_size : float
        Of the mean of those.
    symmetric : Cohort
        Each individual's average of the two sides, in the frame of its (left) shape.
    rows : dict of str to int
        For the name of every shape that was used, and of every symmetric one, its individual's row.
    pairs : tuple of (str, str)
        The landmarks that are each other's mirror image within one object.
    remarks : tuple of str
        Who was left out, and how the sides were paired.
    """

    structure: str
    symmetry: Symmetry
    terms: tuple[AnovaRow, ...]
    directional: Association
    fluctuation: Array
    differences: Array
    total: Array
    fluctuating: Array
    along_mean: Array
    size_differences: Array | None
    p_size: float
    symmetric: Cohort
    rows: dict[str, int]
    pairs: tuple[tuple[str, str], ...]
    remarks: tuple[str, ...]

    @property
    def subjects(self) -> tuple[str, ...]:
        """The N individuals."""
        return self.symmetric.people

    @property
    def mean(self) -> Surface:
        """The mean of both sides, on which maps are drawn."""
        return self.directional.mean

    @property
    def shifts(self) -> Array | None:
        """(M, 3) the mean difference at each point; None where only its outward part can be known."""
        displacement = self.directional.contrasts[0].displacement
        return displacement if displacement.shape[1] == 3 else None

    @property
    def directional_map(self) -> Array:
        """(M,) the mean difference: on a surface outward, and at a landmark its length."""
        contrast = self.directional.contrasts[0]
        return contrast.outward if len(self.mean.faces) else lengths(contrast.displacement)

    @property
    def sentences(self) -> tuple[str, ...]:
        """What was found, in plain words."""
        from shapestudio.analysis.morphometrics.sentences import asymmetry_findings

        return tuple(asymmetry_findings(self))

    def columns(self, name: str = "asymmetry") -> tuple[ComputedColumn, ComputedColumn]:
        """``total`` and ``fluctuating`` as covariates, for ``with_columns``: NAME and ``fluctuating NAME``."""
        rows = list(self.rows.values())
        return (
            ComputedColumn.by_subject(name, self.rows, self.total[rows].tolist()),
            ComputedColumn.by_subject(f"fluctuating {name}", self.rows, self.fluctuating[rows].tolist()),
        )

    def term(self, name: str) -> AnovaRow:
        """The row "individual", "side" or "individual:side"."""
        return {row.term: row for row in self.terms}[name]


@serial_blas
def measure_asymmetry(
    cohort: Cohort,
    right: Cohort | None = None,
    *,
    pairs: Iterable[Sequence[str | int]] = (),
    across: Sequence[float] = (),
    covariates: Covariates | None = None,
    individual: str = "",
    side: str = "",
    align: Alignment = "rigid",
    permutations: int = DEFAULT_PERMUTATIONS,
    seed: int = 0,
    progress: Progress = SILENT,
) -> Asymmetry:
    """Split shapes into their symmetric part, and directional and fluctuating asymmetry.

    Left is compared with right if ``right`` is given, or if individuals have both sides in ``cohort``. Otherwise each
    shape is compared with its own mirror image. Several shapes of one individual and side are replicates.

    Parameters
    ----------
    cohort : Cohort
    right : Cohort, optional
        The right sides, where ``cohort`` holds the left ones. It may have a correspondence of its own.
    pairs : iterable of (str, str), optional
        The labels of the landmarks that mirror each other within one object. By default they are found.
    across : sequence of 3 float, optional
        The direction from one side to the other, for an object with several planes of symmetry.
    covariates : Covariates, optional
    individual, side : str, optional
        Its columns that say whose each shape is, and which side. By default, the columns of these names.
    align : {"rigid", "similarity", "none"}
        Rigid alignment counts a difference in size as asymmetry. Published Procrustes ANOVAs use similarity.
    permutations, seed : int
    progress : Progress

    Returns
    -------
    Asymmetry

    References
    ----------
    Klingenberg CP, Barluenga M, Meyer A. Shape analysis of symmetric structures. Evolution 2002; 56: 1909–1920.
    """
    question = Question("side", align=align, permutations=permutations, seed=seed)
    progress.update(0.0, "Pairing the sides")
    given, cohort = cohort, with_table_identities(cohort, covariates, individual, side)
    right = right and with_table_identities(right, covariates, individual, "")
    sides = _sides(cohort, right, [(str(a), str(b)) for a, b in pairs], tuple(across), progress.part(0.0, 0.3))
    people = list(dict.fromkeys(sides.own.people))
    shapes = _superimposed(sides, people, align)
    average = (shapes[0].means + shapes[1].means) / 2
    mean = Surface(average.mean(axis=0), sides.own.faces)
    first, second = shapes if sides.pairing.partners is not None else _across_surface(sides, shapes, mean, align)
    differences = second.means - first.means
    if _distances(differences).max() <= _ROUNDING * radius_of(mean.points):
        raise ShapeStudioError(f"the two sides of every {sides.own.structure} are exactly alike: there is no asymmetry")

    directional = _directional(sides.own, shapes, (first, second), question, progress.part(0.3, 0.95))
    if sides.pairing.sagittas is not None:
        directional = _beyond_interpolation(directional, sides.pairing.sagittas)
    typical, count = differences.mean(axis=0), len(mean.points)
    ratios = _size_ratios(sides, shapes) if sides.symmetry == "matching" else None
    names, partners = point_names(sides.own), sides.pairing.partners
    is_paired = sides.symmetry == "object" and partners is not None and not len(mean.faces)
    symmetric = _symmetric(sides.own, people, average, align, by_table=cohort.people != given.people)
    rows = {person: row for row, person in enumerate(people)}
    everyone = (*sides.first.identities, *sides.second.identities, *symmetric.identities)
    repeats = "Several shapes of one individual and side count as replicates: their differences are measurement error."
    return Asymmetry(
        structure=sides.own.structure,
        symmetry=sides.symmetry,
        terms=anova(first, second, directional.terms[0].p_value, _dimension_ratio(sides, align), permutations, seed),
        directional=directional,
        fluctuation=np.sqrt(differences.var(axis=0, ddof=1).sum(axis=1)),
        differences=on_map(differences, mean).astype(np.float32),
        total=_distances(differences),
        fluctuating=_distances(differences - typical),
        along_mean=np.tensordot(differences, typical) / max(float(np.linalg.norm(typical)), 1e-300) / np.sqrt(count),
        size_differences=None if ratios is None else ratios - 1,
        p_size=np.nan if ratios is None else paired_p(np.zeros(len(ratios)), np.log(ratios), permutations, seed),
        symmetric=symmetric,
        rows={each.id: rows[each.person] for each in everyone},
        pairs=tuple((names[a], names[b]) for a, b in enumerate(partners) if a < b) if is_paired else (),  # type: ignore[arg-type]
        remarks=(
            *dict.fromkeys(sides.own.remarks),
            sides.pairing.description,
            *([repeats] if max(first.counts.max(), second.counts.max()) > 1 else []),
        ),
    )


def _sides(
    cohort: Cohort, right: Cohort | None, pairs: list[tuple[str, str]], across: tuple[float, ...], progress: Progress
) -> Sides:
    if across and not (len(across) == 3 and np.isfinite(across).all() and any(across)):
        raise ShapeStudioError("the direction across the midplane needs three numbers, not all zero")
    if right is None and not has_both_sides(cohort):
        return halves_of(cohort, pairs, across)
    if pairs or across:
        raise ShapeStudioError(
            f"{'pairs are' if pairs else 'a midplane is'} for the halves of one object, but {cohort.structure} "
            "has separate left and right shapes"
        )
    return sides_within(cohort) if right is None else sides_between(cohort, right, progress)


def _superimposed(sides: Sides, people: Sequence[str], align: Alignment) -> tuple[Side, Side]:
    """One Procrustes analysis of both sides, in the orientation of the side that was not mirrored."""
    # Published tables of one object start from its tangent coordinates, and superimpose those again with their images.
    first, second = (
        _tangent_coordinates(each.points)
        if (align, sides.symmetry) == ("similarity", "object")
        else align_shapes(each.points, "none" if align == "none" else "rigid")
        for each in (sides.first, sides.second)
    )
    if sides.symmetry == "object":
        first = best_pose(first.mean(axis=0), second.mean(axis=0)).apply(first)
    else:
        second = best_pose(second.mean(axis=0), first.mean(axis=0)).apply(second)
    both = np.concatenate([first, second])
    aligned = _tangent_coordinates(both) if align == "similarity" else align_shapes(both, align)
    numbers = {person: number for number, person in enumerate(people)}

    def side(points: Array, cohort: Cohort) -> Side:
        # By name, so that the order of the files cannot change which replicate is the earlier.
        order = np.argsort(cohort.subjects, kind="stable")
        return Side(points[order], np.array([numbers[person] for person in cohort.people])[order])

    return side(aligned[: len(first)], sides.first), side(aligned[len(first) :], sides.second)


def _tangent_coordinates(points: Array) -> Array:
    """The shapes aligned, at one centroid size, and dropped onto the tangent space, by Rohlf (1999).

    ``align_shapes`` reaches that space by scaling, which differs once the shapes are far apart.
    """
    aligned = align_shapes(points, "similarity")
    centre = aligned.mean(axis=(0, 1))
    sizes = np.linalg.norm(aligned - centre, axis=(1, 2), keepdims=True)
    shapes = (aligned - centre) / sizes
    pole = shapes.mean(axis=0) / np.linalg.norm(shapes.mean(axis=0))
    return centre + sizes.mean() * (shapes + (1 - np.tensordot(shapes, pole))[:, None, None] * pole)


def _across_surface(sides: Sides, shapes: tuple[Side, Side], mean: Surface, align: Alignment) -> tuple[Side, Side]:
    """Each shape's outward distance (R, M, 1) from the mean, aligned surface to surface rather than point to point."""
    normals, pairing = outward_normals(mean), sides.pairing
    first, second = (dots(side.values - mean.points, normals) for side in shapes)
    if sides.symmetry == "object":
        # A point's difference is minus its partner's. What interpolation adds is the same on both, and so drops out.
        middle, gaps = (first + second) / 2, second - first - pairing.sagittas
        gaps = (gaps - pairing.apply(gaps)) / 2
        first, second = middle - gaps / 2, middle + gaps / 2
    else:
        second = second + pairing.sagittas
    arms = mean.points - mean.points.mean(axis=0)
    motions = [normals, np.cross(arms, normals), *([dots(arms, normals)] if align == "similarity" else [])]
    basis = np.linalg.qr(np.column_stack(motions))[0][:, : 0 if align == "none" else None]
    first, second = ((each - each @ basis @ basis.T)[..., None] for each in (first, second))
    return Side(first, shapes[0].persons), Side(second, shapes[1].persons)


def _directional(
    own: Cohort, shapes: tuple[Side, Side], values: tuple[Side, Side], question: Question, progress: Progress
) -> Association:
    """The paired test of the individuals' mean sides."""
    identities = tuple(Subject(f"s{n}_{side}", f"s{n}", side) for side in SIDES for n in range(len(shapes[0].counts)))
    points = np.concatenate([side.means for side in shapes])
    cohort = Cohort(tuple(each.id for each in identities), points, own.faces, own.structure, identities)
    if values[0] is shapes[0]:
        return associate(cohort, None, question, progress)
    outward = np.concatenate([side.means[..., 0] for side in values])
    return associate(Response(cohort, outward, "outward position", "mm", outward=True), None, question, progress)


def _beyond_interpolation(found: Association, sagittas: Array) -> Association:
    """Partners between the mesh's points are off by micrometres, alike in everyone, which a large study detects."""
    (term,), heights = found.terms, np.abs(sagittas)
    (contrast,) = term.contrasts
    unresolved = np.abs(contrast.outward) < _INTERPOLATION_ERROR * np.maximum(heights, np.median(heights))
    points = replace(
        term.points,
        p_uncorrected=np.where(unresolved, 1.0, term.points.p_uncorrected),
        p_corrected=np.where(unresolved, 1.0, term.points.p_corrected),
    )
    return replace(found, terms=(replace(term, points=points, contrasts=(replace(contrast, points=points),)),))


def _dimension_ratio(sides: Sides, align: Alignment) -> float:
    """A point on the midline can move in the midplane without asymmetry, and so can the whole object."""
    partners, points = sides.pairing.partners, sides.own.points
    if sides.symmetry == "matching" or partners is None:
        return 1.0
    axes = 3 if points[..., 2].any() else 2
    midline = int(np.sum(partners == np.arange(len(partners))))
    paired = axes * (len(partners) - midline) // 2
    symmetric, asymmetric = paired + (axes - 1) * midline, paired + midline
    if align != "none":
        symmetric -= (3 if axes == 3 else 1) + (align == "similarity")
        asymmetric -= axes
    return max(symmetric, 1) / max(asymmetric, 1)


def _size_ratios(sides: Sides, shapes: tuple[Side, Side]) -> Array:
    sizes = []
    for cohort, side in zip((sides.first, sides.second), shapes, strict=True):
        radii = np.array([radius_of(points) for points in cohort.points])[np.argsort(cohort.subjects, kind="stable")]
        sizes.append(np.bincount(side.persons, radii) / side.counts)
    return sizes[1] / sizes[0]


def _symmetric(own: Cohort, people: Sequence[str], average: Array, align: Alignment, by_table: bool) -> Cohort:
    """Each is named as its person; or as its first shape, if it has no other or a table knows it by that name."""
    rows: dict[str, list[int]] = {}
    for row, person in enumerate(own.people):
        rows.setdefault(person, []).append(row)
    identities, points = [], []
    for person, shape in zip(people, average, strict=True):
        given = [own.identities[row] for row in rows[person]]
        name = given[0].id if by_table or (len(given) == 1 and not given[0].side) else person
        identities.append(Subject(name, person, estimated=any(each.estimated for each in given)))
        points.append(best_pose(shape, own.points[rows[person][0]], align).apply(shape))
    return replace(
        own,
        subjects=tuple(each.id for each in identities),
        points=np.array(points),
        identities=tuple(identities),
        region=None,
        whole=None,
    )


def on_map(differences: Array, mean: Surface) -> Array:
    """(N, M) of ``differences`` (N, M, 3): their outward part on a surface, and their length at a landmark."""
    if differences.shape[2] == 1:
        return differences[..., 0]
    return dots(differences, outward_normals(mean)) if len(mean.faces) else lengths(differences)


def _distances(differences: Array) -> Array:
    return np.sqrt((differences**2).sum(axis=2).mean(axis=1))
