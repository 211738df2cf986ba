"""The search of an image for a coupled model's structures around one seed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Surface
from shapestudio.core.volume import Volume
from shapestudio.fitting.image import evidence
from shapestudio.fitting.image.regions import STENCIL, Region, claims, salience, within
from shapestudio.fitting.image.slice_slips import with_slips
from shapestudio.fitting.inversion import (
    Deformable,
    FitState,
    PosePrior,
    Prediction,
    deformables,
    interior_points,
    placed,
    prediction_at,
)
from shapestudio.fitting.plausibility import check_image_fit
from shapestudio.geometry.sampling import spread_order
from shapestudio.geometry.topology import is_closed, surface_radius
from shapestudio.models.coupled.model import CoupledModel

OnStep = Callable[[Mapping[str, Surface]], None]

_MEASUREMENTS = 80  # the independent measurements that one structure's boundary is worth
_OUTLIER = 1.5  # samples
_STARTS = 4
_CLEARLY_BETTER = 1.1  # the merit that an unusual orientation needs, against the usual one
_CENTRAL_SEED = 0.1  # levels that a start pays for a seed one radius off its middle
_SIZES = (0.7, 0.8, 0.9, 1.0, 1.12, 1.26)
# The spacing of the samples along the normals at each step, in the structure's radii.
_COARSE = np.geomspace(0.08, 0.04, 10)
_FINE = np.geomspace(0.04, 0.025, 8)
_REFINING = np.geomspace(0.05, 0.014, 20)
_ARMS = 24  # the places in a hidden structure at which a stray seed is supposed to be
_SALIENCE_NATS = 20.0  # what one level of salience is worth against the prior
_HALO = 0.04  # radii: how far the blur of an edge reaches


@dataclass(frozen=True, eq=False)
class ImageFit:
    state: FitState
    precision: Array
    boundary: evidence.Boundary  # of the first region


class ImageSearch:
    def __init__(
        self, model: CoupledModel, image: Volume, seed: Array, prior: PosePrior, on_step: OnStep | None
    ) -> None:
        self.model, self.image, self.seed, self.prior, self._on_step = model, image, seed, prior, on_step
        self._radius = surface_radius(model.observed.mean)
        farthest = max(lengths(part.mean.points - prior.origin).max() for part in model.parts)
        self._scan = evidence.NormalisedImage(image, seed, self._radius, 1.3 * farthest + 1.5 * self._radius)
        part = model.observed
        self._observed = Region(part, Deformable(part.mean.points - prior.origin, part.modes), self._around(seed))
        # The coefficients that come closest to doubling the mean's size.
        columns = part.modes.reshape(len(part.modes), -1).T
        self._growth = np.linalg.lstsq(columns, self._observed.shape.points.ravel())[0]
        self._stencil = self._observed.stencil(FitState(np.eye(3), np.zeros(3)).with_modes(model.components))

    def fit_observed(self, progress: Progress) -> ImageFit:
        """Through the method's own basis, from several starts."""
        region, starts = self._observed, self._usual_starts()

        def shown(state: FitState) -> dict[str, Deformable]:
            return deformables(self.model, self.prior, state)

        fits = [
            self._descend([region], start, _COARSE, share, shown if start is starts[0] else None)
            for start, share in progress.part(0.0, 0.6).split(starts)
        ]
        best = max(fits, key=self._merit)
        turned = self._descend([region], self._turned_start(best.state), _COARSE, progress.part(0.6, 0.8))
        if self._merit(turned) > _CLEARLY_BETTER * self._merit(best):
            best = turned
        return self._descend([region], best.state, _FINE, progress.part(0.8, 1.0), shown)

    def prediction(self, fit: ImageFit) -> Prediction:
        part, plain = self.model.observed, self._observed
        region = Region(part, Deformable(plain.shape.points, part.all_modes), plain.clicked)
        rival = self._descend([region], fit.state.with_modes(len(region.shape.modes)), _FINE)
        return prediction_at(self.model, self.prior, fit.state, [(rival.state, rival.precision)])

    def refined(self, prediction: Prediction, fit: ImageFit, progress: Progress) -> Prediction:
        """All structures at once, with the modes in which the model is known to miss."""
        model, toward = self.model, self.prior.toward
        plain = deformables(model, self.prior, fit.state)
        shapes = {part.name: Deformable(plain[part.name].points, part.all_modes) for part in model.parts}
        start = fit.state.with_modes(len(shapes[model.observed.name].modes))
        if toward is None and len(regions := self._regions(shapes)) > 1:
            start = self._facing(regions[:2], start)
        shapes = with_slips(shapes, start, self.image, self._radius)
        regions, start = self._regions(shapes), start.with_modes(len(shapes[model.observed.name].modes))
        state = self._descend(regions, start, _REFINING, progress, lambda _: shapes).state
        return replace(prediction, surfaces=placed(model, shapes, state))

    def _regions(self, shapes: Mapping[str, Deformable]) -> list[Region]:
        clicks = dict(zip(self.model.structures, (self.seed, self.prior.toward), strict=False))
        closed = (part for part in self.model.parts if is_closed(part.mean.faces))
        return [Region(part, shapes[part.name], self._around(clicks.get(part.name))) for part in closed]

    def _facing(self, regions: Sequence[Region], state: FitState) -> FitState:
        """Without a click, the likely turn at which the first two structures best fit the image."""
        stencils = [region.stencil(state) for region in regions]

        def standing_out(stencil: Array, turned: FitState) -> float:
            levels = self._scan.levels(stencil @ turned.rotation.T + turned.centre, smooth=False)
            inside = levels[: 3 * STENCIL][np.isfinite(levels[: 3 * STENCIL])]
            return float(salience(levels - np.median(inside))) if len(inside) else 0.0

        def worth(turned: FitState) -> float:
            return _SALIENCE_NATS * sum(standing_out(each, turned) for each in stencils) - self.prior.terms(turned)[0]

        return max(self.prior.turns_in_doubt(state), key=worth)

    def check(self, fit: ImageFit, prediction: Prediction) -> None:
        inside = self._scan.levels(interior_points(prediction.surfaces[self.model.observed.name]))
        check_image_fit(self.model, prediction, self.seed, fit.boundary, inside)

    def cost(self, fit: ImageFit) -> float:
        """Nats, up to a constant: how far and how vaguely the edges lie from the fit, and how unlikely its state is."""
        boundary, seen = fit.boundary, np.isfinite(fit.boundary.contrast)
        scatter = np.mean(boundary.gaps[seen] ** 2 + boundary.variances[seen]) if seen.any() else np.inf
        return float(_MEASUREMENTS / 2 * np.log(scatter + 1e-6)) + self.prior.terms(fit.state)[0]

    def place_beside(self) -> Array:
        """Where the observed structure stands out most, if the seed is not in it but in the first hidden one."""
        inside = interior_points(self.model.hidden[0].mean)
        arms = inside[spread_order(inside, _ARMS)] - self.prior.origin
        turns = np.array([each.rotation for each in self.prior.turns_in_doubt(FitState(np.eye(3), self.seed))[::2]])
        frames = np.concatenate([size * turns for size in _SIZES[1::2]])
        centres = self.seed - arms @ frames.mT
        levels = self._scan.levels(centres[:, :, None] + (self._stencil @ frames.mT)[:, None], smooth=False)
        own = np.median(np.nan_to_num(levels[..., : 3 * STENCIL]), axis=-1, keepdims=True)
        return centres.reshape(-1, 3)[salience(levels - own).argmax()]

    def _around(self, click: Array | None) -> float | None:
        if click is None:
            return None
        return float(np.nanmedian(self._scan.levels(evidence.ball(click, 0.25 * self._radius))))

    def _usual_starts(self) -> list[FitState]:
        """The places and sizes of the mean shape that hold the seed and stand out most, as the cohort lay."""
        rotation, found = self.prior.usual_rotation(self.seed), []
        places = np.vstack([self._stencil[:STENCIL], np.zeros((1, 3))])
        for size in _SIZES:
            centres = self.seed - size * places @ rotation.T
            scores = self._seed_salience(centres[:, None], size * rotation)
            scores -= _CENTRAL_SEED * (lengths(places) / self._radius) ** 2
            centre = centres[scores.argmax()]
            found.append((scores.max(), FitState(self.prior.usual_rotation(centre), centre, (size - 1) * self._growth)))
        return [state for _, state in sorted(found, key=lambda each: -each[0])[:_STARTS]]

    def _turned_start(self, near: FitState) -> FitState:
        """The orientation, of all, in which the mean shape stands out most around a fit's centre."""
        rotations = self.prior.possible_rotations(near.centre)
        sizes = np.repeat(_SIZES[1::2], len(rotations))
        rotations = np.tile(rotations, (len(sizes) // len(rotations), 1, 1))
        best = self._seed_salience(near.centre, sizes[:, None, None] * rotations).argmax()
        return FitState(rotations[best], near.centre, (sizes[best] - 1) * self._growth)

    def _seed_salience(self, centres: Array, turns: Array) -> Array:
        return salience(self._scan.levels(centres + self._stencil @ turns.mT, smooth=False))

    def _merit(self, fit: ImageFit) -> float:
        """Mean contrast alone would favour a small, bright part of the structure over the whole."""
        mask, contrast = self._observed.mask(fit.state), np.nan_to_num(fit.boundary.contrast, nan=0.2)
        return float(contrast.mean() * np.cbrt(mask.values.sum()) * within(mask, self.seed))

    def _descend(
        self,
        regions: Sequence[Region],
        state: FitState,
        spacings: Array,
        progress: Progress = SILENT,
        shown: Callable[[FitState], dict[str, Deformable]] | None = None,
    ) -> ImageFit:
        taken = {own: [other for other in regions if claims(other, own, other is regions[0])] for own in regions}
        for share in progress.track(spacings):
            masks = {region: region.mask(state) for region in regions}
            rows, boundaries = [], list[evidence.Boundary]()
            for region in regions:
                points, normals = region.probes.at(state)
                spacing = share * min(region.radius, self._radius)
                samples = evidence.profile_points(points, normals, spacing)
                core = np.zeros(samples.shape[:2], bool)
                for other in taken[region]:
                    for side in (-1, 1):
                        core |= within(masks[other], samples + side * _HALO * self._radius * normals[:, None])
                own = within(masks[region], samples)
                levels, appearance = self._scan.levels(samples), evidence.FAINT if boundaries else evidence.CLEAR
                found = evidence.find_boundary(levels, own, core, region.neighbours, region.clicked, appearance)
                variances = (found.variances + 1 + (found.gaps / _OUTLIER) ** 2) * spacing**2
                slopes = region.probes.middles.slopes(state, normals)
                rows.append((slopes, found.gaps * spacing, _MEASUREMENTS / len(points) / variances))
                boundaries.append(found)
            state, precision = self.prior.step(state, *map(np.concatenate, zip(*rows, strict=True)))
            if self._on_step and shown:
                self._on_step(placed(self.model, shown(state), state))
        return ImageFit(state, precision, boundaries[0])
