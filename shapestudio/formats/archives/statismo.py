"""Statismo's HDF5 layout for a Gaussian shape model, which Scalismo also uses."""

import io
import json
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.shapes import Surface, no_faces
from shapestudio.formats.atomic import write_bytes
from shapestudio.formats.isolation import read_isolated
from shapestudio.formats.meshes.readers import read_vtk
from shapestudio.formats.readable import check_readable

STATISMO_SUFFIX = ".h5"
MAX_STATISMO_BYTES = 2**31
_DETAILS = "modelinfo/shapestudio"


@dataclass(frozen=True, eq=False)
class GaussianShape:
    """Shapes as ``mean + sum(draw[k] * modes[k])`` for standard normal draws, with ``modes`` (K, M, 3).

    ``noise_variance`` is added to each coordinate. ``details`` is what the format has no place for.
    """

    mean: Surface
    modes: Array
    noise_variance: float = 0.0
    details: dict[str, Any] = field(default_factory=dict)


def read_statismo(path: str | Path) -> GaussianShape:
    check_readable(Path(path), MAX_STATISMO_BYTES)
    return read_isolated(_read_here, Path(path))


def write_statismo(path: str | Path, shape: GaussianShape) -> None:
    """Version 0.9, whose basis is orthonormal: other modes are turned into the principal axes of the same Gaussian."""
    import h5py

    rows = shape.modes.reshape(len(shape.modes), -1)
    mixes, deviations, axes = np.linalg.svd(rows, full_matrices=False)
    # Modes that are principal axes already keep their direction.
    axes *= np.sign(mixes[abs(mixes).argmax(axis=0), np.arange(len(axes))])[:, None]
    kept = deviations > 1e-7 * deviations[0]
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
    write_bytes(path, content.getvalue())


def _as_stored(text: str) -> Array:
    """As Scalismo stores text: one string of fixed length that ends in a zero."""
    return np.array([text.encode()], f"S{len(text.encode()) + 1}")


def _read_here(path: Path) -> GaussianShape:
    import h5py

    try:
        with path.open("rb") as stream, h5py.File(stream, "r") as file:
            return _parse(file)
    except ShapeStudioError as error:
        raise FileError(path, str(error)) from None
    except (OSError, KeyError, ValueError, TypeError, IndexError, RuntimeError):
        raise FileError(path, "is damaged, or is not a Statismo model") from None


def _parse(file: Any) -> GaussianShape:
    mean, basis, variances = (_array(file, f"model/{name}") for name in ("mean", "pcaBasis", "pcaVariance"))
    kind = np.ravel(file["representer"].attrs.get("datasetType", "POLYGON_MESH")).astype(str)[0]
    if kind not in ("POLYGON_MESH", "POINT_SET"):
        raise ShapeStudioError(f"models a {kind}; only surfaces and point sets can be read")
    reference = _reference(file)
    variances = variances.ravel().astype(float)
    if mean.size != reference.points.size or basis.shape != (mean.size, len(variances)):
        raise ShapeStudioError("is damaged: its mean, basis, variances and points differ in size")
    noise = float(_array(file, "model/noiseVariance").item()) if "model/noiseVariance" in file else 0.0
    if not all(np.isfinite(values).all() for values in (mean, basis, variances, noise)):
        raise ShapeStudioError("is damaged: it has numbers that are not finite")
    if min(variances.min(), noise) < -1e-6 * abs(variances).max():
        raise ShapeStudioError("is damaged: it has a negative variance")
    version = (0, 8)
    if "version" in file:
        version = (_array(file, "version/majorVersion").item(), _array(file, "version/minorVersion").item())
    if version[0] > 1:
        raise ShapeStudioError(f"has the unknown Statismo version {version[0]}.{version[1]}")
    modes = basis.astype(float) * (np.sqrt(np.maximum(variances, 0.0)) if version >= (0, 9) else 1.0)
    details = dict(json.loads(_array(file, _DETAILS).item())) if _DETAILS in file else {}
    surface = reference.with_points(mean.reshape(-1, 3))
    return GaussianShape(surface, modes.T.reshape(len(variances), -1, 3), max(noise, 0.0), details)


def _reference(file: Any) -> Surface:
    if "representer/reference" in file:
        # The oldest files hold the bytes of a VTK file here.
        with tempfile.TemporaryDirectory() as folder:
            embedded = Path(folder, "reference.vtk")
            embedded.write_bytes(_array(file, "representer/reference").tobytes())
            return read_vtk(embedded)
    faces = _array(file, "representer/cells").T if "representer/cells" in file else no_faces()
    return Surface(_array(file, "representer/points").T, faces)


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
