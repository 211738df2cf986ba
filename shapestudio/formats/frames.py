"""3D Slicer's frame marker."""

import re

import numpy as np

from shapestudio.core.arrays import Array

LPS_MARKER = "SPACE=LPS"


def marked_ras(header: bytes) -> bool:
    """A file with no marker is LPS."""
    return re.search(rb"SPACE\s*=\s*RAS", header, re.IGNORECASE) is not None


def ras_to_lps(points: Array) -> Array:
    """A half turn about the long axis of the body, so the winding stays. It is its own inverse."""
    return points * np.array([-1.0, -1.0, 1.0])
