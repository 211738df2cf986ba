"""Closest points by position and normal, so that the two sides of a thin part are not confused."""

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.correspondence.target import Target
from shapestudio.correspondence.template import Template
from shapestudio.geometry.closest import point_tree

_SLACK = 0.5  # a match may be this much farther than the closest, which halves the time


class Matcher:
    """A unit difference of normals counts as a distance of ``normal_weight``."""

    def __init__(self, points: Array, normals: Array, normal_weight: float) -> None:
        self._normal_weight = normal_weight
        self._tree = point_tree(np.hstack([points, normal_weight * normals]))

    def nearest(self, points: Array, normals: Array) -> Array:
        return self._tree.query(np.hstack([points, self._normal_weight * normals]), eps=_SLACK)[1]


class RimMatcher:
    """Draws the template's openings to the target's. With no openings on either side it has no ``vertices``."""

    def __init__(self, template: Template, target: Target) -> None:
        self.vertices = template.rim if len(target.rim) else template.rim[:0]
        self._rim = target.rim
        self._tree = point_tree(target.rim)

    def goals(self, points: Array) -> Array:
        """Where ``points[vertices]`` belong."""
        return self._rim[self._tree.query(points[self.vertices])[1]]
