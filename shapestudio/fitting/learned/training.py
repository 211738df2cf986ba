"""From a cohort and some of its subjects' scans to a trained model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.spatial.transform import Rotation

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import parallel_map, serial_blas
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort
from shapestudio.core.volume import Volume
from shapestudio.core.words import listed
from shapestudio.fitting.learned.appearance import MARGIN, Appearance
from shapestudio.fitting.learned.examples import TrainingScan, coarse_examples, fine_examples
from shapestudio.fitting.learned.locate import covering_rotations
from shapestudio.fitting.learned.model import TrainedModel, Validation
from shapestudio.fitting.learned.network import Network, train_network
from shapestudio.fitting.learned.outline import around, grey_profiles, mean_profiles
from shapestudio.fitting.learned.patches import THICK_SLICES, Sampling, pooled, slice_normal
from shapestudio.fitting.learned.prior import ShapePrior, shape_prior
from shapestudio.fitting.learned.validation import HeldOut, calibrated, held_out
from shapestudio.geometry.procrustes import best_pose
from shapestudio.geometry.slicing import values_at
from shapestudio.geometry.topology import is_closed, surface_radius
from shapestudio.models.combined import complete_cases
from shapestudio.models.fit import most_components
from shapestudio.models.folds import deal_folds, people_of
from shapestudio.models.relations import label_numbers, relations_in

MIN_IMAGES, MIN_SHAPES = 2, 3  # of different people: one is held out, and a shape model needs two
_FOLDS = 3
_MIN_COVERED = 0.5  # the share of a subject's points that its image must hold
_POOR_DICE = 0.5
_COARSE_VOXELS, _FINE_VOXELS = 8, 32  # to a radius: of all the structures, and at most of the smallest
_MAX_FINE_VOXELS = 600_000  # around the structures; bounds the time of a scan
_COARSE_LEVELS, _MAX_FINE_LEVELS = 3, 5
_FINE_REACH = 1.3  # radii: the outliners' farthest greys lie within this distance
_MAX_ROTATIONS = 12  # that are searched first; the rarer ones are left to the search of all orientations

Examples = Callable[[TrainingScan, ShapePrior, Sampling, int, np.random.Generator], tuple[Array, Array]]


@dataclass(frozen=True)
class _Plan:
    """How many ``views`` of the scans give how many ``examples`` each, to hidden layers of which ``widths``."""

    views: int
    examples: int
    widths: tuple[int, ...]
    steps: int


_LOCATING = _Plan(views=150, examples=1000, widths=(64, 32), steps=3000)
_OUTLINING = _Plan(views=300, examples=1300, widths=(128, 64), steps=7000)


@serial_blas
def train(
    cohorts: Cohort | Mapping[str, Cohort],
    images: Mapping[str, Volume],
    method: str = "pca",
    components: int | None = None,
    hidden: str | Sequence[str] = (),
    labels: Mapping[str, int] | None = None,
    effort: float = 1.0,
    progress: Progress = SILENT,
    people: Mapping[str, str] | None = None,
) -> TrainedModel:
    """Learn the shape and the appearance of structures, so that `segment` finds them without a click.

    Parameters
    ----------
    cohorts : Cohort, or mapping of str to Cohort
        Closed surfaces by structure. A subject's structures lie where they are in its scan, in LPS millimetres.
    images : mapping of str to Volume
        Scans by subject, as `find_images` gives them. Two subjects or more need one; the rest teach the shape alone.
    method : {"pca", "2dpca", "parafac", "tucker", "localised"}
        The shape model that serves as the prior.
    components : int, optional
        Of that model. By default 30 for PCA, or as many as the cohort supports; otherwise as for `fit`.
    hidden : str or sequence of str, optional
        Structures that the images do not show. They are predicted from the others by DC-PCA.
    labels : mapping of str to int, optional
        The structures' numbers in label maps. By default, those of the label maps that the cohort was made from.
    effort : float
        Scales the number of examples and of training steps, and so the time.
    progress : Progress
    people : mapping of subject to person, optional
        A person's scans are held out together. By default, the cohort's ``people``.

    Returns
    -------
    TrainedModel
        Its ``dice`` is cross-validated, and ``validation.remarks`` says who was left out.

    References
    ----------
    Cootes, Taylor, Cooper and Graham, "Active shape models: their training and application", Computer Vision and Image
    Understanding, 1995.
    """
    hidden = [hidden] if isinstance(hidden, str) else list(dict.fromkeys(hidden))
    paired = _paired({cohorts.structure: cohorts} if isinstance(cohorts, Cohort) else cohorts, hidden)
    if not 0 < effort <= 10:
        raise ShapeStudioError(f"the effort must lie above 0 and at most at 10, not at {effort}")
    first, relations = next(iter(paired.values())), relations_in(paired)
    numbers = label_numbers(paired, relations, labels or {})
    person_of = dict(zip(first.subjects, people_of(first, people), strict=True))
    if len(set(person_of.values())) < MIN_SHAPES:
        raise ShapeStudioError(f"training needs the {listed(paired)} of at least {MIN_SHAPES} people")
    prior = shape_prior(paired, hidden, method, components, progress.part(0.0, 0.02))
    scans, remarks = _read_scans(paired, images, prior, progress.part(0.02, 0.1))
    if (count := len({person_of[subject] for subject in scans})) < MIN_IMAGES:
        raise ShapeStudioError(
            " ".join(
                [f"training needs the images of at least {MIN_IMAGES} of the cohort's people, not {count}.", *remarks]
            )
        )
    fold_of = np.array(deal_folds([person_of[subject] for subject in scans], min(_FOLDS, count)))
    appearance = _learned(prior, paired, list(scans.values()), fold_of, effort, progress.part(0.1, 0.75))
    profiles = np.array([grey_profiles(prior, scan.fine, scan.points) for scan in scans.values()])

    results: dict[str, HeldOut | None] = {}
    for fold, share in progress.part(0.75, 1.0).split(range(fold_of.max() + 1)):
        held = [subject for subject, own in zip(scans, fold_of, strict=True) if own == fold]
        others = [name for name, person in person_of.items() if person not in {person_of[each] for each in held}]
        own = slice(fold, fold + 1)
        fitted = (
            _prior_of(others, paired, hidden, prior),
            replace(appearance, locators=appearance.locators[own], outliners=appearance.outliners[own]),
            mean_profiles(profiles[fold_of != fold]),
        )
        check = partial(held_out, *fitted, relations, progress=share.quiet())
        found = parallel_map(check, [scans[subject] for subject in held], share, "Cross-validating")
        results |= zip(held, found, strict=True)
    if not any(results.values()):
        raise ShapeStudioError(f"nothing could be learned: the images do not show {listed(paired)}")
    calibration, overlaps = calibrated([results[subject] for subject in scans], mean_profiles(profiles))
    visible = np.nan_to_num(overlaps[:, : prior.visible_count])
    if poor := [subject for subject, row in zip(scans, visible, strict=True) if row.mean() < _POOR_DICE]:
        remarks.append(
            f"Segmented poorly when held out; check that image and shape belong together: {listed(poor, most=20)}."
        )
    validation = Validation(overlaps, len(appearance.outliners), tuple(scans), (*first.remarks, *remarks))
    colours = tuple(cohort.colour for cohort in paired.values())
    return TrainedModel(prior, appearance, relations, numbers, colours, calibration, validation, len(first))


def _paired(cohorts: Mapping[str, Cohort], hidden: Sequence[str]) -> dict[str, Cohort]:
    """The subjects that have every structure, with the hidden structures last."""
    for name in hidden:
        if name not in cohorts:
            raise ShapeStudioError(f"there is no structure named {name}; choose from {listed(cohorts, most=20)}")
    visible = [name for name in cohorts if name not in hidden]
    if not visible:
        raise ShapeStudioError("at least one structure must be visible in the images")
    whole = {name: cohorts[name].unrestricted for name in (*visible, *hidden)}
    for name, cohort in whole.items():
        if not (len(cohort.faces) and is_closed(cohort.faces)):
            raise ShapeStudioError(f"{name} is not a closed surface, so it has no inside to find in an image")
    return complete_cases(whole, "the trained model")


def _prior_of(
    subjects: Sequence[str], paired: Mapping[str, Cohort], hidden: Sequence[str], whole: ShapePrior
) -> ShapePrior:
    """The prior of some ``subjects``, in the frame of the ``whole`` cohort's, in which the networks were trained."""
    cohorts = {name: cohort.select(subjects) for name, cohort in paired.items()}
    most = most_components(next(iter(cohorts.values())), whole.method_name)
    prior = shape_prior(cohorts, hidden, whole.method_name, min(whole.components, most))
    pose = best_pose(prior.mean[prior.visible_span], whole.mean[whole.visible_span])
    return replace(prior, mean=pose.apply(prior.mean), modes=prior.modes @ pose.rotation.T)


def _points_of(paired: Mapping[str, Cohort], subject: str) -> Array:
    return np.vstack([cohort.surface(subject).points for cohort in paired.values()])


def _read_scans(
    paired: Mapping[str, Cohort], images: Mapping[str, Volume], prior: ShapePrior, progress: Progress
) -> tuple[dict[str, TrainingScan], list[str]]:
    """The usable scans, each reduced as soon as it is read, and remarks on the others."""
    first, scans = next(iter(paired.values())), {}
    realigned = {subject for cohort in paired.values() for subject in cohort.realigned}
    unused: dict[str, list[str]] = {}
    for subject in progress.track(list(images), "Reading the images"):
        if subject not in first.subjects or subject in realigned:
            reason = "its shape's slices were realigned" if subject in first.subjects else "it is not in the cohort"
            unused.setdefault(reason, []).append(subject)
            continue
        image, points = images[subject], _points_of(paired, subject)
        # The scan of a subject that was mirrored or rescaled goes the same way.
        image = Volume(image.values, first.adjustments.get(subject, np.eye(4)) @ image.matrix)
        greys = values_at(image, points[prior.visible_span], smooth=False)
        if np.isfinite(greys).mean() < _MIN_COVERED:
            unused.setdefault("its shape lies mostly outside the image", []).append(subject)
        elif image.values.min() == image.values.max():
            unused.setdefault("the image is blank", []).append(subject)
        else:
            coarse = pooled(image, prior.radius / _COARSE_VOXELS)
            fine = around(image, prior, _finest_spacing(prior), points[prior.visible_span])
            scans[subject] = TrainingScan(
                points, coarse, fine, Volume(np.broadcast_to(False, image.values.shape), image.matrix)
            )
    return scans, [f"Image not used: {listed(names, most=len(names))} ({why})." for why, names in unused.items()]


def _finest_spacing(prior: ShapePrior) -> float:
    return min(surface_radius(part.of(prior.mean)) for part in prior.visible) / _FINE_VOXELS


def _samplings(prior: ShapePrior, scans: Sequence[TrainingScan]) -> tuple[Sampling, Sampling]:
    """The coarse and the fine grid: as fine as the scans, within limits, and along their slices if thick."""
    spacings = np.median([np.sort(scan.grid.spacing) for scan in scans], axis=0)
    extent = np.ptp(prior.mean[prior.visible_span], axis=0) + 2 * MARGIN * prior.radius
    room = extent.prod() / _MAX_FINE_VOXELS
    pixel = max(spacings[0], _finest_spacing(prior), min(np.cbrt(room), np.sqrt(room / spacings[2])))
    normals = [(slice_normal(scan.grid), prior.pose_of(scan.points).rotation) for scan in scans]
    turned = np.array([normal @ rotation for normal, rotation in normals if normal is not None])
    thickness, axes = pixel, np.eye(3)
    if spacings[2] >= THICK_SLICES * pixel and len(turned):
        across = np.linalg.eigh(turned.T @ turned)[1][:, -1]
        across *= np.sign(across[np.abs(across).argmax()])
        thickness, axes = spacings[2], Rotation.align_vectors(across, (0, 0, 1))[0].as_matrix()
    levels = int(np.clip(np.log2(_FINE_REACH * prior.radius / pixel), 2, _MAX_FINE_LEVELS))
    rough = max(pixel, prior.radius / _COARSE_VOXELS)
    coarse = Sampling(np.array([rough, rough, max(rough, thickness)]), axes, _COARSE_LEVELS)
    return coarse, Sampling(np.array([pixel, pixel, thickness]), axes, levels)


def _learned(
    prior: ShapePrior,
    paired: Mapping[str, Cohort],
    scans: Sequence[TrainingScan],
    fold_of: Array,
    effort: float,
    progress: Progress,
) -> Appearance:
    """For each fold, a locator and an outliner that have learned from the other folds."""
    coarse, fine = _samplings(prior, scans)

    def networks(examples: Examples, sampling: Sampling, plan: _Plan, share: Progress) -> tuple[Network, ...]:
        owners = np.resize(np.arange(len(scans)), max(len(scans), round(effort * plan.views)))

        def view(number: int) -> tuple[Array, Array]:
            return examples(scans[owners[number]], prior, sampling, plan.examples, np.random.default_rng([0, number]))

        views = parallel_map(view, range(len(owners)), share.part(0.0, 0.4), "Collecting examples")
        features, targets = map(np.concatenate, zip(*views, strict=True))
        folds, shares = fold_of[owners].repeat(plan.examples), share.part(0.4, 1.0).concurrent(fold_of.max() + 1)

        def network(fold: int) -> Network:
            rows, steps = np.flatnonzero(folds != fold), max(2, round(effort * plan.steps))
            rng = np.random.default_rng([1, fold])
            return train_network(features, targets, rows, plan.widths, steps, rng, shares[fold])

        share.update(0.4, "Learning the appearance")
        return tuple(parallel_map(network, range(len(shares)), share.quiet()))

    subjects = next(iter(paired.values())).subjects
    rotations = np.array([prior.pose_of(_points_of(paired, subject)).rotation for subject in subjects])
    return Appearance(
        coarse,
        fine,
        networks(coarse_examples, coarse, _LOCATING, progress.part(0.0, 0.2)),
        networks(fine_examples, fine, _OUTLINING, progress.part(0.2, 1.0)),
        covering_rotations(np.concatenate([np.eye(3)[None], rotations]))[:_MAX_ROTATIONS],
    )
