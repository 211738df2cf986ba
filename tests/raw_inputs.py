"""Synthetic meshes and label maps whose truth is known."""

import numpy as np
import pyvista as pv
import SimpleITK as sitk

from shapestudio.core.shapes import Surface
from shapestudio.core.volume import Volume


def ball(radius=10.0, centre=(0, 0, 0), subdivisions=2):
    sphere = pv.Icosphere(nsub=subdivisions)
    return Surface(np.array(sphere.points, float) * radius + centre, sphere.regular_faces)


def chiral(seed=0, subdivisions=3):
    """An egg with three unequal horns, so that no rotation lays it on its mirror image."""
    sphere = ball(1, subdivisions=subdivisions)
    horns = np.exp(-6 * np.linalg.norm(sphere.points[:, None] - [[1, 0, 0], [0, 1, 0], [0, 0, 1]], axis=2) ** 2)
    stretch = np.array([30, 20, 14]) * np.random.default_rng(seed).uniform(0.95, 1.05, 3)
    return sphere.with_points(sphere.points * stretch * (1 + horns @ [0.7, 1.0, 1.3])[:, None])


def grid(shape, spacing=(1, 1, 1), axes=None):
    """An empty label map, centred on the origin."""
    matrix = np.eye(4)
    matrix[:3, :3] = (np.eye(3) if axes is None else axes) * np.array(spacing)
    matrix[:3, 3] = matrix[:3, :3] @ (1 - np.array(shape)) / 2
    return Volume(np.zeros(shape, np.uint8), matrix)


def in_ellipsoid(volume, radii, centre=(0, 0, 0)):
    places = volume.to_world(np.moveaxis(np.indices(volume.values.shape), 0, -1))
    return np.linalg.norm((places - centre) / radii, axis=-1) < 1


def itk_image(volume, values):
    image = sitk.GetImageFromArray(values.transpose(2, 1, 0, *range(3, values.ndim)), isVector=values.ndim > 3)
    image.SetSpacing(volume.spacing.tolist())
    image.SetDirection((volume.matrix[:3, :3] / volume.spacing).ravel().tolist())
    image.SetOrigin(volume.matrix[:3, 3].tolist())
    return image


def save_labels(path, volume, values, fields=None, compress=False):
    """Written by ITK, which shares no code with the NIfTI reader."""
    path.parent.mkdir(parents=True, exist_ok=True)
    image = itk_image(volume, values.astype(np.uint8) if values.dtype == bool else values)
    for key, value in (fields or {}).items():
        image.SetMetaData(key, str(value))
    sitk.WriteImage(image, path, compress)
    return path
