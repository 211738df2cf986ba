"""From a file of the observed structure to the files of a prediction."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.file_formats import suffixes_of
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Surface
from shapestudio.core.volume import Volume
from shapestudio.core.words import listed
from shapestudio.fitting.inversion import Prediction
from shapestudio.fitting.surface.flat import plane_normal
from shapestudio.fitting.surface.silhouette import silhouette_surface
from shapestudio.formats.atomic import refuse_to_replace
from shapestudio.formats.discovery import known_suffix
from shapestudio.formats.exports import exporting
from shapestudio.formats.readable import check_readable, holds_no_shape
from shapestudio.formats.tables.delimited import write_csv
from shapestudio.formats.volumes.files import VOLUME_SUFFIXES, read_image
from shapestudio.geometry.slicing import VIEWS
from shapestudio.geometry.topology import piece_labels
from shapestudio.geometry.vectors import unit
from shapestudio.models.coupled.model import CoupledModel
from shapestudio.study.export.results import write_meshes
from shapestudio.study.loading.cohorts import read_shapes
from shapestudio.study.loading.inputs import labels_on_offer
from shapestudio.study.loading.labels import same_name
from shapestudio.study.quality.pieces import usable_surface

PICTURE_SUFFIXES = suffixes_of("picture")
UNCERTAINTY_TABLE = "uncertainty.csv"
_MAX_PICTURE_BYTES = 2**28


def read_observed(
    model: CoupledModel,
    path: str | Path,
    labels: str | None = None,
    pixel_size: float | None = None,
    progress: Progress = SILENT,
) -> Surface:
    """Read the structure that a coupled model observes.

    Parameters
    ----------
    model : CoupledModel
    path : str or Path
        A mesh or a label map. For a flat structure, also a silhouette: a one-slice volume, or a picture.
    labels : str, optional
        Such as ``3`` or ``2+3``. Not needed where the file holds one structure, or one of the model's name for it.
    pixel_size : float, optional
        In mm; a picture needs it.
    progress : Progress

    Returns
    -------
    Surface
        In LPS millimetres, for ``predict``.
    """
    path, name, normal = Path(path), model.observed.name, plane_normal(model.observed.mean)
    is_picture, is_volume = known_suffix(path, PICTURE_SUFFIXES), known_suffix(path, VOLUME_SUFFIXES)
    # A TIFF file may be a picture or a stack of labels.
    if normal is None and is_picture and (not is_volume or holds_no_shape(path)):
        raise FileError(path, f"is a picture, and the model's {name} is not flat")
    if normal is not None and (is_picture or is_volume):
        picture = _read_picture(path, normal, pixel_size) if is_picture else read_image(path)
        try:
            return silhouette_surface(picture if labels is None else _labelled(picture, labels))
        except ShapeStudioError as error:
            raise FileError(path, str(error)) from None
    if labels is None and len(offers := labels_on_offer([path])) > 1:
        labels = next((offer.labels for offer in offers if same_name(offer.name, name)), None)
        if labels is None:
            held = listed((offer.labels for offer in offers), most=12)
            raise FileError(path, f"holds the labels {held}; say which of them make {name} (--label)")
    shapes = read_shapes(path, None if labels is None else {name: labels}, progress)
    if len(shapes) > 1:
        raise FileError(path, f"holds {len(shapes)} shapes; give one subject's {name}")
    if normal is not None or piece_labels(model.observed.mean.faces).any():
        return shapes[0].surface
    try:
        return usable_surface(shapes[0], progress.quiet())
    except ShapeStudioError as error:
        raise FileError(path, str(error)) from None


def write_prediction(
    folder: str | Path, prediction: Prediction, mesh_format: str = "ply", inputs: Iterable[Path] = ()
) -> list[Path]:
    """Write ``<structure>.<format>`` for each structure, and each point's uncertainty as a table.

    Parameters
    ----------
    folder : str or Path
    prediction : Prediction
    mesh_format : str
    inputs : iterable of Path
        Files that must not be replaced.

    Returns
    -------
    list of Path
        The files written.
    """
    inputs, table = list(inputs), Path(folder, UNCERTAINTY_TABLE)
    refuse_to_replace(inputs, [table])
    rows = ([name, *row] for name, values in prediction.uncertainty.items() for row in enumerate(values.tolist()))
    with exporting(folder, f"prediction from {next(iter(prediction.surfaces))}", inputs):
        written = write_meshes(folder, prediction.surfaces, mesh_format, inputs)
        write_csv(table, ["structure", "point", "uncertainty_mm"], rows)
    return [*written, table]


def _labelled(picture: Volume, labels: str) -> Volume:
    if not all(term.strip().isdecimal() for term in labels.split("+")):
        raise ShapeStudioError(f"a silhouette's labels are numbers such as 3 or 2+3, not {labels}")
    return picture.with_values(np.isin(picture.values, [int(term) for term in labels.split("+")]))


def _read_picture(path: Path, normal: Array, pixel_size: float | None) -> Volume:
    """Laid in the model's plane, the way up that the nearest slice view shows it."""
    from PIL import Image, ImageOps

    check_readable(path, _MAX_PICTURE_BYTES)
    if pixel_size is None or not 0 < pixel_size < np.inf:
        raise FileError(path, "is a picture, which has no scale; give the size of a pixel in mm (--pixel-size)")
    try:
        with Image.open(path) as opened:
            upright = ImageOps.exif_transpose(opened)
            alpha = np.asarray(upright.convert("RGBA"))[..., 3]
            values = alpha if np.ptp(alpha) else np.asarray(upright.convert("F"))
    except Exception:  # Pillow raises many kinds on a damaged file
        raise FileError(path, "is cut short or damaged") from None
    axes = min(map(np.array, VIEWS.values()), key=lambda view: np.abs(view @ normal).sum())
    right = unit(axes[0] - (axes[0] @ normal) * normal)
    down = np.cross(normal, right) * np.sign(np.cross(normal, right) @ axes[1])
    matrix = np.eye(4)
    matrix[:3, :3] = pixel_size * np.stack([right, down, np.cross(right, down)], axis=1)
    return Volume(values.T[..., None], matrix)
