"""The fine part of a registration: the warped template settles onto the surface as a sheet of falling stiffness."""

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.progress import Progress
from shapestudio.correspondence.matching import Matcher, RimMatcher
from shapestudio.correspondence.target import Target
from shapestudio.correspondence.template import Template
from shapestudio.correspondence.untangle import untangled
from shapestudio.correspondence.warp import Pins
from shapestudio.geometry.vectors import dots, sums_by, unit

_STEPS = 2  # at each stiffness
_NORMAL_WEIGHT = 1.3  # in the lengths over which the sheet bends
_CROWD = 4  # a vertex with more matches than this takes their mean, so that a step cannot overshoot
_POLISH_STEPS = 4


def drape(template: Template, points: Array, target: Target, pins: Pins, progress: Progress) -> Array:
    """The vertices moved from ``points`` onto ``target``, all in the template's unit frame."""
    count = len(points)
    rim = RimMatcher(template, target)
    theirs = np.arange(min(count, len(target.points)))
    for stiffness, solver in template.sheets:
        weight = _NORMAL_WEIGHT * template.edge_length * stiffness**0.25
        matcher = Matcher(target.points[: 3 * count], target.normals[: 3 * count], weight)
        rest = points
        for _ in range(_STEPS):
            progress.check()
            normals = template.normals(points)[0]
            forward = matcher.nearest(points, normals)
            backward = Matcher(points, normals, weight).nearest(target.points[theirs], target.normals[theirs])
            vertices, samples = np.concatenate([np.arange(count), backward]), np.concatenate([forward, theirs])
            gaps = target.points[samples] - points[vertices]
            directions = unit(normals[vertices] + target.normals[samples])
            across = dots(gaps, directions)[:, None] * directions
            # A short gap along the surface is only the spacing of the samples; a long one is a feature to reach.
            far = (dots(gaps, gaps) / template.edge_length**2)[:, None] ** 2
            pulls = sums_by(vertices, across + far / (1 + far) * (gaps - across), count) / 2
            pulls /= np.maximum(np.bincount(vertices, minlength=count) / _CROWD, 1)[:, None]
            pulls[rim.vertices] = rim.goals(points) - points[rim.vertices]
            points = rest + solver.solve(points + pulls - rest)
        if len(pins.goals):
            reach = solver.solve(pins.blend.T.toarray())
            coupling = pins.blend @ reach
            coupling += 0.05 * np.diag(coupling.diagonal())  # landmarks that contradict each other meet half way
            points = points + reach @ np.linalg.solve(coupling, pins.goals - pins.blend @ points)
        points = untangled(template, points, rounds=4)
    return points


def polish(template: Template, points: Array, target: Target, progress: Progress) -> Array:
    """Move vertices across the surface until the triangles, not only their corners, lie on it.

    Corners that lie exactly on a convex surface enclose too little, and miss it by more on average.
    """
    matcher = Matcher(target.points, target.normals, 0.3 * template.edge_length)
    progress.check()
    matches = matcher.nearest(template.probes @ points, np.vstack(template.normals(points)))
    goals, normals = target.points[matches], target.normals[matches]
    for _ in range(_POLISH_STEPS):
        points = points + template.probe_shares @ (dots(goals - template.probes @ points, normals)[:, None] * normals)
    rim = RimMatcher(template, target)
    points[rim.vertices] = rim.goals(points)
    return untangled(template, points, rounds=40)
