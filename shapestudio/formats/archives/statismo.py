"""Statismo's layout for a Gaussian shape model: in HDF5, or in the HDF5/JSON that Scalismo writes."""

import io
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from shapestudio.core.ambiguity import BY_EVIDENCE
from shapestudio.core.arrays import Array
from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.shapes import Surface
from shapestudio.core.words import listed
from shapestudio.formats.archives.hdf5_json import as_json, fill_from_json
from shapestudio.formats.atomic import write_bytes
from shapestudio.formats.isolation import read_isolated, scratch_folder
from shapestudio.formats.meshes.polygons import triangulated
from shapestudio.formats.meshes.vtk_files import read_vtk
from shapestudio.formats.readable import check_readable

MAX_STATISMO_BYTES = 2**31
# Parsed JSON takes several times its size in memory.
MAX_JSON_BYTES = 2**30
# A mode whose standard deviation is below this share of the largest is lost in the file's 32-bit numbers.
MIN_RELATIVE_DEVIATION = 1e-7
_ROUNDING = 1e-6
_UNIT_LENGTH_TOLERANCE = 1e-3
_DETAILS = "modelinfo/shapestudio"


@dataclass(frozen=True, eq=False)
class GaussianShape:
    """Shapes as ``mean + sum(draw[k] * modes[k])``, for draws from the standard normal distribution.

    Attributes
    ----------
    mean : Surface
    modes : array (K, M, 3)
        In millimetres.
    noise_variance : float
        Added to each coordinate, in square millimetres.
    details : dict
        Plain values for which the format has no place.
    """

    mean: Surface
    modes: Array
    noise_variance: float = 0.0
    details: dict[str, Any] = field(default_factory=dict)


def read_statismo(path: str | Path) -> GaussianShape:
    """Read a model of a surface or a point set from ``.h5`` or ``.h5.json``. Raises ``FileError`` with the cause."""
    check_readable(Path(path), MAX_JSON_BYTES if _is_json(path) else MAX_STATISMO_BYTES)
    return read_isolated(_read_here, Path(path))


def write_statismo(path: str | Path, shape: GaussianShape) -> None:
    """Write version 0.9 of the format.

    Parameters
    ----------
    path : str or Path
        A name that ends in ``.json`` gives HDF5/JSON, and any other HDF5.
    shape : GaussianShape
        The format's basis is orthonormal, so other modes are turned into the principal axes of the same Gaussian.
    """
    import h5py

    rows = shape.modes.reshape(len(shape.modes), -1)
    mixes, deviations, axes = np.linalg.svd(rows, full_matrices=False)
    # Modes that are principal axes already keep their direction.
    axes *= np.sign(mixes[abs(mixes).argmax(axis=0), np.arange(len(axes))])[:, None]
    kept = deviations > MIN_RELATIVE_DEVIATION * deviations[0]
    has_faces = bool(len(shape.mean.faces))
    content = io.BytesIO()
    with h5py.File(content, "w") as file:
        file["model/mean"] = shape.mean.points.ravel().astype("<f4")
        file["model/pcaBasis"] = axes[kept].T.astype("<f4")
        file["model/pcaVariance"] = (deviations[kept] ** 2).astype("<f4")
        file["model/noiseVariance"] = np.array([shape.noise_variance], "<f4")
        file["representer/points"] = shape.mean.points.T.astype("<f4")
        if has_faces:
            file["representer/cells"] = shape.mean.faces.T.astype("<i4")
        file["version/majorVersion"], file["version/minorVersion"] = np.int32(0), np.int32(9)
        attributes = {
            "name": "itkStandardMeshRepresenter",
            "datasetType": "POLYGON_MESH" if has_faces else "POINT_SET",
            "version/majorVersion": "0",
            "version/minorVersion": "9",
        }
        file["representer"].attrs.update({name: _as_stored(text) for name, text in attributes.items()})
        # The time is left blank so that the file repeats exactly.
        file["modelinfo/build-time"] = _as_stored("")
        builder = file.create_group("modelinfo/modelBuilder-0")
        builder["buildTime"], builder["builderName"] = _as_stored(""), _as_stored("ShapeStudio")
        builder.create_group("dataInfo")
        builder.create_group("parameters")
        file[_DETAILS] = _as_stored(json.dumps(shape.details))
        text = as_json(file) if _is_json(path) else b""
    write_bytes(path, text or content.getvalue())


def _as_stored(text: str) -> Array:
    """As Scalismo stores text: one string of fixed length that ends in a zero."""
    return np.array([text.encode()], f"S{len(text.encode()) + 1}")


def _is_json(path: str | Path) -> bool:
    return Path(path).suffix.lower() == ".json"


def _read_here(path: Path) -> GaussianShape:
    import h5py

    try:
        if _is_json(path):
            with h5py.File(io.BytesIO(), "w") as file:
                fill_from_json(file, path.read_bytes())
                return _parse(_model_group(file))
        with path.open("rb") as stream, h5py.File(stream, "r") as file:
            return _parse(_model_group(file))
    except ShapeStudioError as error:
        raise FileError(path, str(error)) from None
    except (OSError, KeyError, ValueError, TypeError, IndexError, AttributeError, RuntimeError):
        raise FileError(path, "is damaged, or is not a Statismo model") from None


def _model_group(file: Any) -> Any:
    """The root, or the group that holds the model. The Basel Face Model has ``shape`` beside colour and expression."""
    import h5py

    own = [name for name in file if isinstance(file.get(name, getlink=True), h5py.HardLink)]
    models = [name for name in own if isinstance(file[name], h5py.Group) and "representer" in file[name]]
    if "model" in file or not models:
        return file
    if "shape" not in models and len(models) > 1:
        raise ShapeStudioError(f"holds several models ({listed(models)}), and none is named shape")
    return file["shape" if "shape" in models else models[0]]


def _parse(group: Any) -> GaussianShape:
    mean, basis, variances = (_array(group, f"model/{name}") for name in ("mean", "pcaBasis", "pcaVariance"))
    kind = np.ravel(group["representer"].attrs.get("datasetType", "POLYGON_MESH")).astype(str)[0]
    if kind not in ("POLYGON_MESH", "POINT_SET"):
        raise ShapeStudioError(f"models a {kind}; only surfaces and point sets can be read")
    reference = _reference(group)
    variances = variances.ravel().astype(float)
    if mean.size != reference.points.size or basis.shape != (mean.size, len(variances)):
        raise ShapeStudioError("is damaged: its mean, basis, variances and points differ in size")
    noise = float(_array(group, "model/noiseVariance").item()) if "model/noiseVariance" in group else 0.0
    if not all(np.isfinite(values).all() for values in (mean, basis, variances, noise)):
        raise ShapeStudioError("is damaged: it has numbers that are not finite")
    if min(variances.min(), noise) < -_ROUNDING * abs(variances).max():
        raise ShapeStudioError("is damaged: it has a negative variance")
    modes = basis.astype(float) * (1.0 if _is_scaled(group, basis) else np.sqrt(np.maximum(variances, 0.0)))
    details = dict(json.loads(_array(group, _DETAILS).item())) if _DETAILS in group else {}
    surface = reference.with_points(mean.reshape(-1, 3))
    return GaussianShape(surface, modes.T.reshape(len(variances), -1, 3), max(noise, 0.0), details)


def _is_scaled(group: Any, basis: Array) -> bool:
    """Whether the basis includes the standard deviations, as it did before version 0.9."""
    holder = group if "version" in group else group.file
    if "version" not in holder:
        return not np.allclose(np.linalg.norm(basis, axis=0), 1, atol=_UNIT_LENGTH_TOLERANCE)
    major, minor = (_array(holder, f"version/{part}Version").item() for part in ("major", "minor"))
    if major > 1:
        raise ShapeStudioError(f"has the unknown Statismo version {major}.{minor}")
    return bool((major, minor) < (0, 9))


def _reference(group: Any) -> Surface:
    if "representer/reference" in group:
        # The oldest files hold the bytes of a VTK file here.
        with scratch_folder():
            Path("reference.vtk").write_bytes(_array(group, "representer/reference").tobytes())
            return read_vtk(Path("reference.vtk"), BY_EVIDENCE)
    points = _array(group, "representer/points").T
    if points.shape[1] != 3:
        raise ShapeStudioError(f"models points in {points.shape[1]} dimensions, not 3")
    if "representer/cells" not in group:
        return Surface(points)
    polygons = _array(group, "representer/cells").T.astype(int)
    return triangulated(points, polygons.ravel(), np.arange(len(polygons) + 1) * polygons.shape[1])


def _array(file: Any, name: str) -> Array:
    import h5py

    node = file
    for step in name.split("/"):
        if not isinstance(node, h5py.Group) or not isinstance(node.get(step, getlink=True), h5py.HardLink):
            raise ShapeStudioError(f"is not a Statismo model: it does not hold /{name}")
        node = node[step]
    if not isinstance(node, h5py.Dataset) or node.external or node.is_virtual:
        raise ShapeStudioError(f"does not hold the numbers of /{name} itself")
    if node.nbytes > MAX_STATISMO_BYTES:
        raise ShapeStudioError(f"unpacks to more than the limit of {MAX_STATISMO_BYTES // 2**30} GB")
    return np.asarray(node[()])
