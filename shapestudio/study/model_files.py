"""A model as one versioned file."""

from dataclasses import fields
from pathlib import Path
from typing import Any

from shapestudio.core.shapes import Surface
from shapestudio.formats.archive import read_archive, write_archive
from shapestudio.models.shape_model import ShapeModel

MODEL_SUFFIX = ".ssm"
_KIND, _VERSION = "model", 1


def save_model(path: str | Path, model: ShapeModel) -> None:
    write_archive(path, _KIND, _VERSION, model_record(model))


def load_model(path: str | Path) -> ShapeModel:
    return read_archive(path, _KIND, _VERSION, model_from_record)


def model_record(model: ShapeModel) -> dict[str, Any]:
    record = {field.name: getattr(model, field.name) for field in fields(model)}
    return record | {"mean": {"points": model.mean.points, "faces": model.mean.faces}}


def model_from_record(record: dict[str, Any]) -> ShapeModel:
    values: dict[str, Any] = record | {"mean": Surface(**record["mean"])}
    return ShapeModel(**values)
