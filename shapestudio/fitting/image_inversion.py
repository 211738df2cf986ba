"""A coupled model fitted to a 3D image from one click in its observed structure."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import serial_blas
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Surface
from shapestudio.core.volume import Volume
from shapestudio.fitting import image_evidence as evidence
from shapestudio.fitting.inversion import (
    Deformable,
    Prediction,
    Prior,
    Probes,
    State,
    checked_point,
    deformables,
    interior_points,
    placed,
    prediction_at,
    radius_of,
    spread_triangles,
)
from shapestudio.fitting.plausibility import check_image_fit, check_in_image, check_toward
from shapestudio.geometry.sampling import spread_order
from shapestudio.geometry.slicing import values_at
from shapestudio.geometry.topology import is_closed
from shapestudio.geometry.voxelise import grid_around, voxelise
from shapestudio.models.coupled import CoupledModel, Part

OnStep = Callable[[Mapping[str, Surface]], None]

_PROBES = 400
_MEASUREMENTS = 80  # the independent measurements that one structure's boundary is worth
_OUTLIER = 2.5  # samples
_STARTS = 4
_SEED_PLACES = 120
_CENTRAL_SEED = 0.1  # levels that a start pays for a seed one radius off its middle
_SIZES = (0.7, 0.8, 0.9, 1.0, 1.12, 1.26)
# The spacing of the samples along the normals at each step, in the structure's radii.
_COARSE = np.geomspace(0.08, 0.04, 10)
_FINE = np.geomspace(0.04, 0.025, 8)
_REFINING = np.geomspace(0.05, 0.022, 16)
_MASK_VOXELS = 22  # a radius
_NESTED = 0.8  # the share of one structure that lies in another


@serial_blas
def segment(
    model: CoupledModel,
    image: Volume,
    seed: ArrayLike,
    toward: ArrayLike | None = None,
    refine: bool = True,
    progress: Progress = SILENT,
    on_step: OnStep | None = None,
) -> Prediction:
    """Every structure from an image and a ``seed`` inside the observed one. A fit that fails is refused.

    ``toward`` is a point inside the first hidden structure. With ``refine``, all structures then move to the image's
    edges, as far as the model's uncertainty lets them. ``on_step`` gets the surfaces as they move.
    """
    name = model.observed.name
    if not is_closed(model.observed.mean.faces):
        raise ShapeStudioError(f"the model's {name} is not a closed surface, so it has no inside to find in an image")
    seed = checked_point(seed, "the seed")
    check_in_image(image, seed, "the seed")
    if toward is not None:
        check_in_image(image, checked_point(toward, "the second point"), f"the point in {model.hidden[0].name}")
    progress.update(0.0, f"Finding {name}")
    inversion = _ImageInversion(model, image, seed, Prior(model, toward), on_step)
    fit = inversion.fit_observed(progress.part(0.1, 0.6 if refine else 1.0))
    prediction = prediction_at(model, inversion.prior, fit.state, fit.precision)
    check_image_fit(model, prediction, seed, fit.boundary, inversion.interior_levels(fit))
    check_toward(model, prediction, inversion.prior.toward)
    if refine:
        progress.update(0.6, "Refining against the image")
        prediction = inversion.refined(prediction, fit, progress.part(0.6, 1.0))
    progress.update(1.0)
    return prediction


@dataclass(frozen=True, eq=False)
class _Fit:
    state: State
    precision: Array
    boundary: evidence.Boundary  # of the first region


class _Region:
    """A structure that is being fitted. ``clicked`` is the level around a click in it."""

    def __init__(self, part: Part, shape: Deformable, clicked: float | None) -> None:
        self.name, self.mean, self.shape, self.clicked = part.name, part.mean, shape, clicked
        self.radius = radius_of(part.mean)
        self.probes = Probes(shape, spread_triangles(part.mean, _PROBES))
        self.neighbours = evidence.neighbourliness(self.probes.middles.points, self.radius)

    def mask(self, state: State) -> Volume:
        points = self.shape.at(state)
        return voxelise(self.mean.with_points(points), grid_around(points, self.radius / _MASK_VOXELS))


class _ImageInversion:
    def __init__(self, model: CoupledModel, image: Volume, seed: Array, prior: Prior, on_step: OnStep | None) -> None:
        self.prior, self._model, self._seed, self._on_step = prior, model, seed, on_step
        self._radius = radius_of(model.observed.mean)
        farthest = max(lengths(part.mean.points - prior.origin).max() for part in model.parts)
        self._scan = evidence.Scan(image, seed, self._radius, 1.3 * farthest + 1.5 * self._radius)
        part = model.observed
        self._observed = _Region(part, Deformable(part.mean.points - prior.origin, part.modes), self._around(seed))

    def fit_observed(self, progress: Progress) -> _Fit:
        """Through the method's own basis, from several starts."""
        region = self._observed

        def shown(state: State) -> dict[str, Deformable]:
            return deformables(self._model, self.prior, state)

        fits = [
            self._descend([region], start, _COARSE, share, None if index else shown)
            for (index, start), share in progress.part(0.0, 0.8).split(list(enumerate(self._starts(region))))
        ]
        holding = [fit for fit in fits if _within(region.mask(fit.state), self._seed)] or fits
        best = max(holding, key=lambda fit: _merit(fit, region))
        return self._descend([region], best.state, _FINE, progress.part(0.8, 1.0), shown)

    def refined(self, prediction: Prediction, fit: _Fit, progress: Progress) -> Prediction:
        """All structures at once, with the modes in which the model is known to miss."""
        model, toward = self._model, self.prior.toward
        plain = deformables(model, self.prior, fit.state)
        shapes = {
            part.name: Deformable(plain[part.name].points, np.vstack([part.modes, part.residual_modes]))
            for part in model.parts
        }
        clicks = {model.observed.name: self._seed, model.hidden[0].name: toward}
        regions = [
            _Region(part, shapes[part.name], self._around(clicks.get(part.name)))
            for part in model.parts
            if is_closed(part.mean.faces)
        ]
        start = fit.state.with_modes(len(shapes[model.observed.name].modes))
        state = self._descend(regions, start, _REFINING, progress, lambda _: shapes).state
        return replace(prediction, surfaces=placed(model, shapes, state))

    def interior_levels(self, fit: _Fit) -> Array:
        return self._scan.levels(
            interior_points(self._model.observed.mean.with_points(self._observed.shape.at(fit.state)))
        )

    def _around(self, click: Array | None) -> float | None:
        if click is None:
            return None
        return float(np.nanmedian(self._scan.levels(evidence.ball(click, 0.25 * self._radius))))

    def _starts(self, region: _Region) -> list[State]:
        """The places and sizes of the mean shape that hold the seed, and best part its level from the rest."""
        inside = interior_points(region.mean) - self.prior.origin
        inside = inside[spread_order(inside, 2 * _SEED_PLACES)]
        points, normals = region.probes.at(State(np.eye(3), np.zeros(3)).with_modes(self._model.components))
        depths = self._radius * np.array([-0.2, -0.08, 0.08, 0.2])
        shell = (points[:100] + depths[:, None, None] * normals[:100]).reshape(-1, 3)
        stencil = np.vstack([0.8 * inside[:100], shell])
        signs = np.repeat([1 / 3, 1 / 3, 1 / 3, -1 / 2, -1 / 2], 100) / 100
        modes = region.shape.modes.reshape(self._model.components, -1)
        growth = np.linalg.lstsq(modes.T, region.shape.points.ravel())[0]
        places = 0.8 * np.vstack([inside[:_SEED_PLACES], np.zeros((1, 3))])
        rotation = self.prior.usual_rotation(self._seed)
        found = []
        for size in _SIZES:
            centres = self._seed - size * places @ rotation.T
            levels = self._scan.levels(centres[:, None] + size * stencil @ rotation.T, smooth=False)
            scores = -evidence.CLEAR.strangeness(np.nan_to_num(levels, nan=1.0)) @ signs
            scores -= _CENTRAL_SEED * (lengths(places) / self._radius) ** 2
            centre = centres[scores.argmax()]
            found.append((scores.max(), State(self.prior.usual_rotation(centre), centre, (size - 1) * growth)))
        return [state for _, state in sorted(found, key=lambda each: -each[0])[:_STARTS]]

    def _descend(
        self,
        regions: Sequence[_Region],
        state: State,
        spacings: Array,
        progress: Progress,
        shown: Callable[[State], dict[str, Deformable]] | None,
    ) -> _Fit:
        cores = {outer: [inner for inner in regions if _nested(inner, outer)] for outer in regions}
        for share in progress.track(spacings):
            masks = {region: region.mask(state) for region in regions}
            rows, boundaries = [], list[evidence.Boundary]()
            for region in regions:
                points, normals = region.probes.at(state)
                spacing = share * min(region.radius, self._radius)
                samples = evidence.profile_points(points, normals, spacing)
                core = np.zeros(samples.shape[:2], bool)
                for inner in cores[region]:
                    core |= _within(masks[inner], samples)
                own = _within(masks[region], samples)
                levels, appearance = self._scan.levels(samples), evidence.FAINT if boundaries else evidence.CLEAR
                found = evidence.find_boundary(levels, own, core, region.neighbours, region.clicked, appearance)
                variances = (found.variances + 1 + (found.gaps / _OUTLIER) ** 2) * spacing**2
                slopes = region.probes.middles.slopes(state, normals)
                rows.append((slopes, found.gaps * spacing, _MEASUREMENTS / len(points) / variances))
                boundaries.append(found)
            state, precision = self.prior.step(state, *map(np.concatenate, zip(*rows, strict=True)))
            if self._on_step and shown:
                self._on_step(placed(self._model, shown(state), state))
        return _Fit(state, precision, boundaries[0])


def _merit(fit: _Fit, region: _Region) -> float:
    """Mean contrast alone would favour a small, bright part of the structure over the whole."""
    contrast = np.nan_to_num(fit.boundary.contrast, nan=0.2)
    return float(contrast.mean() * np.cbrt(region.mask(fit.state).values.sum()))


def _within(mask: Volume, points: Array) -> Array:
    return values_at(mask, points, smooth=False) > 0


def _nested(inner: _Region, outer: _Region) -> bool:
    if not inner.radius < outer.radius:
        return False
    mask = voxelise(outer.mean, grid_around(outer.mean.points, outer.radius / _MASK_VOXELS))
    return bool(_within(mask, interior_points(inner.mean)).mean() > _NESTED)
