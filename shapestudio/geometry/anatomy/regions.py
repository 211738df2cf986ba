"""A region of interest as the user draws it on a mean shape, and as it is cut out of a mesh."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from shapestudio.core.arrays import Array, frozen, lengths
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.pose import Pose
from shapestudio.core.shapes import Region, Surface, no_faces
from shapestudio.geometry.closest import point_tree
from shapestudio.geometry.topology import edges
from shapestudio.geometry.vectors import dots, unit

# A cut that would pass within this share of an edge from a point goes through the point, and leaves no sliver.
_SNAP = 0.1
_MIN_POINTS = 4  # fewer cannot be aligned and still vary


@dataclass(frozen=True, eq=False)
class RegionOutline:
    """What is to be kept of a mean shape: whatever lies on the kept side of every plane, and is painted.

    Attributes
    ----------
    mean : Surface
        The shape that it was drawn on, in mm.
    planes : array (P, 2, 3)
        A point of each plane, and the unit normal toward the side that is kept.
    painted : bool array (M,), optional
        The points to keep. None keeps all.
    """

    mean: Surface
    planes: Array = field(default_factory=lambda: np.empty((0, 2, 3)))
    painted: Array | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "planes", frozen(self.planes))
        if self.planes.shape[1:] != (2, 3) or not (
            np.isfinite(self.planes).all() and self.planes[:, 1].any(axis=1).all()
        ):
            raise ShapeStudioError("a cutting plane needs a point and a direction, of three finite numbers each")
        if self.painted is not None:
            object.__setattr__(self, "painted", frozen(self.painted, bool))
            if np.shape(self.painted) != (len(self.mean.points),):
                raise ShapeStudioError(f"the paint must be a yes or no for each of {len(self.mean.points):,} points")

    @property
    def is_whole(self) -> bool:
        """Whether nothing has been drawn."""
        return not len(self.planes) and (self.painted is None or bool(self.painted.all()))

    @property
    def kept(self) -> Array:
        """(M,) whether each point of the mean is in the region."""
        inside = (dots(self.mean.points[:, None] - self.planes[:, 0], self.planes[:, 1]) >= 0).all(axis=1)
        return np.asarray(inside if self.painted is None else inside & self.painted)

    def cut(self, point: Array, toward: Array) -> "RegionOutline":
        """With one more plane, through ``point`` (3,). The side in the direction ``toward`` (3,) is kept."""
        plane = [np.asarray(point, float), unit(np.asarray(toward, float))]
        return replace(self, planes=np.concatenate([self.planes, [plane]]))

    def paint(self, point: Array, radius: float, keep: bool = True) -> "RegionOutline":
        """After one dab at ``point`` (3,), which reaches ``radius`` mm along the surface and not through it.

        The first dab that keeps starts from nothing, and the first that removes starts from everything.
        """
        points = self.mean.points
        gaps = lengths(points - point)
        if len(self.mean.faces):
            pairs = edges(self.mean.faces)
            steps = lengths(points[pairs[:, 0]] - points[pairs[:, 1]])
            graph = sparse.csr_array((steps, tuple(pairs.T.astype(np.int32))), shape=(len(points), len(points)))
            gaps = dijkstra(graph, directed=False, indices=int(gaps.argmin()), limit=radius)
        before = np.full(len(points), not keep) if self.painted is None else self.painted
        return replace(self, painted=np.where(gaps <= max(radius, gaps.min()), keep, before))

    def on(self, mean: Surface, pose: Pose) -> "RegionOutline":
        """The same outline on ``mean``, which is this one's surface with other points, and then moved by ``pose``."""
        painted = None if self.painted is None else self.painted[point_tree(self.mean.points).query(mean.points)[1]]
        planes = np.stack([pose.apply(self.planes[:, 0]), self.planes[:, 1] @ pose.rotation.T], axis=1)
        return RegionOutline(mean.with_points(pose.apply(mean.points)), planes, painted)

    def region(self) -> Region:
        """Cut the mesh along the outline. Refuses if next to nothing is left."""
        points, faces = self.mean.points, self.mean.faces
        fields = [(points - point) @ normal for point, normal in self.planes]
        if self.painted is not None:
            fields.append(_paint_field(self.painted, faces))
        blends = sparse.eye_array(len(points), format="csr")
        for values in fields:
            if len(self.mean.faces):
                blends, faces = _clipped(blends, faces, blends @ values)
            else:
                blends = blends[np.flatnonzero(blends @ values >= 0)]
        if blends.shape[0] < _MIN_POINTS:
            raise ShapeStudioError("the region holds next to nothing of the shape")
        counts = np.diff(blends.indptr)
        entries = blends.indptr[:-1, None] + np.minimum(np.arange(3), counts[:, None] - 1)
        weights = np.where(np.arange(3) < counts[:, None], blends.data[entries], 0.0)
        return Region(self.mean, blends.indices[entries], weights, faces)


def _paint_field(painted: Array, faces: Array) -> Array:
    """(M,) positive where painted. Each point's size follows its neighbours, which smooths the edge."""
    signs, pairs = np.where(painted, 1.0, -1.0), edges(faces)
    ends, others = pairs.ravel(), pairs[:, ::-1].ravel()
    around = (signs + np.bincount(ends, signs[others], len(signs))) / (1 + np.bincount(ends, minlength=len(signs)))
    return signs * np.maximum(signs * around, _SNAP)


def _clipped(blends: sparse.csr_array, faces: Array, values: Array) -> tuple[sparse.csr_array, Array]:
    """The part of a mesh where ``values`` at its points are positive. Each row of ``blends`` is one of the points."""
    count, values, pairs = len(values), values.copy(), edges(faces)
    pairs = pairs[values[pairs[:, 0]] * values[pairs[:, 1]] < 0]
    sizes = np.abs(values[pairs])
    values[pairs[sizes < _SNAP * sizes.sum(axis=1, keepdims=True)]] = 0.0
    crossings: dict[tuple[int, int], int] = {}
    inside, outside = (values[faces] > 0).any(axis=1), (values[faces] < 0).any(axis=1)
    fans = []
    for corners in faces[inside & outside].tolist():
        polygon = []
        for start, end in zip(corners, corners[1:] + corners[:1], strict=True):
            if values[start] >= 0:
                polygon.append(start)
            if values[start] * values[end] < 0:
                polygon.append(crossings.setdefault((min(start, end), max(start, end)), count + len(crossings)))
        fans += [(polygon[0], polygon[k], polygon[k + 1]) for k in range(1, len(polygon) - 1)]
    kept = np.concatenate([faces[~outside & inside], fans or no_faces()])
    starts, ends = np.array(list(crossings), int).reshape(-1, 2).T
    shares = values[starts] / (values[starts] - values[ends])
    added = sparse.diags_array(1 - shares) @ blends[starts] + sparse.diags_array(shares) @ blends[ends]
    used, numbers = np.unique(kept, return_inverse=True)
    return sparse.vstack([blends, added], format="csr")[used], numbers.reshape(-1, 3)
