"""Fit the surface around a landmark to another subject, in more detail than the corresponded mesh has."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from shapestudio.core.arrays import Array, lengths
from shapestudio.core.shapes import Surface
from shapestudio.geometry.closest import point_tree
from shapestudio.geometry.mesh import vertex_normals
from shapestudio.geometry.procrustes import nearest_rotation
from shapestudio.geometry.sampling import spread_order, surface_samples
from shapestudio.geometry.vectors import dots, radius_of

# A patch's radius, as a share of its shape's. A smaller one sees only noise, and a larger one is no longer rigid.
_REACH = 0.2
# The cost of leaving the place that the correspondence gave. It decides where the surface is too smooth to tell.
_STIFFNESS = 0.005
_SAMPLES, _PATCH_POINTS, _RING_POINTS, _STEPS = 40_000, 48, 32, 6
_RING_REACH = 1.5  # in patch radii: the corresponded points that tell how a patch has turned
_OUTLIER_GAP = 0.1  # in patch radii: a pair of points this far apart counts half
_MIN_COSINE = 0.3  # between the normals of a pair, which keeps a patch off the far face of a plate
_ORIENTING_POINTS = 200


@dataclass(frozen=True, eq=False)
class Patches:
    """The surface around K landmarks of one subject, in radii of its shape.

    Attributes
    ----------
    points, normals : array (K, P, 3)
        About each landmark.
    rings : int array (K, R)
        Corresponded points around each landmark.
    ring_shapes : array (K, R, 3)
        Those points about their centre.
    """

    points: Array
    normals: Array
    rings: Array
    ring_shapes: Array


class DetailedSurface:
    """A subject's ``original`` surface, with the corresponded mesh that is its ``fit``."""

    def __init__(self, original: Surface, fit: Surface) -> None:
        self._fit, self._radius = fit.points, radius_of(fit.points)
        self._points, self._normals = surface_samples(original, _SAMPLES)
        self._tree = point_tree(self._points)
        step = max(1, len(fit.points) // _ORIENTING_POINTS)
        outward = vertex_normals(fit.points, fit.faces)[::step]
        if dots(self._normals[self._tree.query(fit.points[::step])[1]], outward).sum() < 0:
            self._normals = -self._normals

    def patches(self, landmarks: Array) -> Patches:
        """Around the subject's own ``landmarks`` (K, 3)."""
        reach = _REACH * self._radius
        gaps = self._tree.query(landmarks)[0]
        samples, rings = [], []
        for point, gap in zip(landmarks, gaps, strict=True):
            near = np.sort(self._tree.query_ball_point(point, reach + gap))
            samples.append(np.resize(near[spread_order(self._points[near], _PATCH_POINTS)], _PATCH_POINTS))
            distances = lengths(self._fit - point)
            count = max(int(np.count_nonzero(distances < _RING_REACH * reach + gap)), min(_RING_POINTS, len(distances)))
            rings.append(np.argsort(distances)[np.linspace(0, count - 1, _RING_POINTS).astype(int)])
        shapes = self._fit[rings]
        points = (self._points[samples] - landmarks[:, None]) / self._radius
        return Patches(points, self._normals[samples], np.array(rings), shapes - shapes.mean(axis=1, keepdims=True))

    def refined(self, patches: Patches, starts: Array) -> Array:
        """Where another subject's landmarks (K, 3) come to lie when their ``patches`` are fitted here from ``starts``.

        Each patch moves rigidly, by point-to-plane ICP.
        """
        reach = _REACH * self._radius
        turns = nearest_rotation(self._fit[patches.rings].mT @ patches.ring_shapes)
        arms, normals = self._radius * patches.points @ turns.mT, patches.normals @ turns.mT
        squares = dots(arms, arms) / reach**2
        nearness = np.exp(squares.min(axis=1, keepdims=True) - squares)
        nearness /= nearness.sum(axis=1, keepdims=True)
        motion = np.zeros((len(starts), 6))  # a shift, and a rotation vector times the reach
        for _ in range(_STEPS):
            points = arms + (starts + motion[:, :3])[:, None]
            nearest = self._tree.query(points)[1]
            planes = self._normals[nearest]
            gaps = dots(self._points[nearest] - points, planes)
            weights = nearness * (dots(planes, normals) > _MIN_COSINE) / (1 + (gaps / (_OUTLIER_GAP * reach)) ** 2)
            slopes = np.concatenate([planes, np.cross(arms, planes) / reach], axis=-1)
            weighted = (slopes * weights[..., None]).mT
            pull = weighted @ gaps[..., None] - _STIFFNESS * motion[..., None]
            step = np.linalg.solve(weighted @ slopes + _STIFFNESS * np.eye(6), pull)[..., 0]
            motion += step
            turns = Rotation.from_rotvec(step[:, 3:] / reach).as_matrix()
            arms, normals = arms @ turns.mT, normals @ turns.mT
        return starts + motion[:, :3]
