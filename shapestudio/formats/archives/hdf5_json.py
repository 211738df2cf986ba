"""HDF5/JSON, the HDF Group's text form of an HDF5 file, as far as Scalismo uses it.

See https://hdf5-json.readthedocs.io. Groups, their attributes, and datasets of numbers or text are converted.
"""

import json
import uuid
from typing import Any

import numpy as np

_TEXT_TYPE = {"class": "H5T_STRING", "charSet": "H5T_CSET_UTF8", "strPad": "H5T_STR_NULLPAD", "length": "H5T_VARIABLE"}
_NUMBER_TYPES = {
    "f": {"class": "H5T_FLOAT", "base": "H5T_IEEE_F32LE"},
    "i": {"class": "H5T_INTEGER", "base": "H5T_STD_I32LE"},
}


def fill_from_json(file: Any, content: bytes) -> None:
    """Copy an HDF5/JSON document into an empty ``h5py.File``. Links to other files are passed over."""
    document = json.loads(content)
    # Each object is taken out as it is copied, so that links in a circle end.
    pending = [(file, document["groups"].pop(document["root"]))]
    while pending:
        group, description = pending.pop()
        for attribute in description.get("attributes", ()):
            if isinstance(attribute["value"], str | int | float | list):
                group.attrs[attribute["name"]] = _array(attribute["value"])
        for link in description.get("links", ()):
            if child := document["datasets"].pop(link.get("id"), None):
                group[link["title"]] = _array(child["value"])
            elif (child := document["groups"].pop(link.get("id"), None)) is not None:
                pending.append((group.create_group(link["title"]), child))


def as_json(file: Any) -> bytes:
    """An ``h5py.File`` of text and 32-bit numbers, as an HDF5/JSON document that repeats exactly."""
    import h5py

    nodes = [file]
    file.visititems(lambda _, node: nodes.append(node))
    groups, datasets = {}, {}
    for node in nodes:
        if isinstance(node, h5py.Dataset):
            datasets[_identifier(node)] = {**_described(node[()]), "alias": [node.name]}
            continue
        links = [
            {
                "title": title,
                "collection": "datasets" if isinstance(child, h5py.Dataset) else "groups",
                "id": _identifier(child),
                "class": "H5L_TYPE_HARD",
            }
            for title, child in node.items()
        ]
        attributes = [{"name": name, **_described(value)} for name, value in node.attrs.items()]
        groups[_identifier(node)] = {"attributes": attributes, "links": links, "alias": [node.name]}
    document = {"root": _identifier(file), "groups": groups, "datasets": datasets, "apiVersion": "1.0.0"}
    return json.dumps(document, separators=(",", ":")).encode()


def _array(value: Any) -> Any:
    array = np.asarray(value)
    return np.strings.encode(array) if array.dtype.kind == "U" else array


def _identifier(node: Any) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_URL, node.name))


def _described(value: Any) -> dict[str, Any]:
    """Scalismo reads text only as a scalar."""
    array = np.asarray(value)
    if array.dtype.kind == "S":
        return {"type": _TEXT_TYPE, "shape": {"class": "H5S_SCALAR"}, "value": array.item().decode()}
    shape = {"class": "H5S_SIMPLE", "dims": array.shape} if array.ndim else {"class": "H5S_SCALAR"}
    return {"type": _NUMBER_TYPES[array.dtype.kind], "shape": shape, "value": array.tolist()}
