"""A model file of ours, or a Statismo one, told apart by the extension."""

from pathlib import Path

from shapestudio.formats.statismo import STATISMO_SUFFIX
from shapestudio.models.shape_model import ShapeModel
from shapestudio.study.exchange import load_statismo, save_statismo
from shapestudio.study.model_files import MODEL_SUFFIX, load_model, save_model

MODEL_KINDS = {MODEL_SUFFIX[1:]: "ShapeStudio model", STATISMO_SUFFIX[1:]: "Statismo model, for Scalismo"}


def is_model_file(path: Path) -> bool:
    return path.suffix[1:].lower() in MODEL_KINDS


def open_model(path: Path) -> ShapeModel:
    return load_statismo(path) if path.suffix.lower() == STATISMO_SUFFIX else load_model(path)


def write_model(path: Path, model: ShapeModel) -> None:
    (save_statismo if path.suffix.lower() == STATISMO_SUFFIX else save_model)(path, model)
