"""Trained models on disk, as plain arrays; and the opening of any model that can segment."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from shapestudio.core.errors import FileError
from shapestudio.core.file_formats import suffixes_of
from shapestudio.fitting.learned.appearance import Appearance
from shapestudio.fitting.learned.model import Calibration, TrainedModel, Validation
from shapestudio.fitting.learned.network import Network
from shapestudio.fitting.learned.patches import Sampling
from shapestudio.fitting.learned.prior import ShapePrior
from shapestudio.formats.archives.archive import archive_kind, read_archive, write_archive
from shapestudio.models.combined import CombinedPart
from shapestudio.models.coupled.model import CoupledModel
from shapestudio.models.shape_model import ShapeModel
from shapestudio.study.storage.models import is_model_file, load_coupled_model, open_model

TRAINED_SUFFIX = suffixes_of("trained model")[0]
_KIND = "trained model"
# A network's weights mean something only with the features that it learned from. So whoever changes those, in
# fitting/learned/patches.py or appearance.py, raises the version and keeps the old features for the old files.
_VERSION = 1


def save_trained_model(path: str | Path, model: TrainedModel) -> None:
    """Save a trained model. The file holds no subject's name, shape or image.

    Parameters
    ----------
    path : str or Path
        Usually ends in ``.stm``.
    model : TrainedModel
    """
    anonymous = replace(model, validation=Validation(model.validation.dice, model.validation.folds))
    write_archive(path, _KIND, _VERSION, asdict(anonymous))


def load_trained_model(path: str | Path) -> TrainedModel:
    """Open a model that `save_trained_model` wrote.

    Parameters
    ----------
    path : str or Path

    Returns
    -------
    TrainedModel
    """
    return read_archive(path, _KIND, _VERSION, _from_record)


def open_segmenting_model(path: Path) -> TrainedModel | CoupledModel | ShapeModel:
    """The model of ``train``, ``couple`` or ``fit`` in a file, whatever the file is called."""
    kind = archive_kind(path)
    if kind == "coupled model":
        return load_coupled_model(path)
    if kind == "model" or (not kind and is_model_file(path)):
        return open_model(path)
    if not kind and path.is_file():
        raise FileError(path, "is damaged, or is not a model that train, couple or fit wrote")
    return load_trained_model(path)


def _from_record(record: dict[str, Any], _: int) -> TrainedModel:
    prior, seen, validation = record["prior"], record["appearance"], record["validation"]
    appearance = Appearance(
        Sampling(**seen["coarse"]),
        Sampling(**seen["fine"]),
        tuple(Network(**each) for each in seen["locators"]),
        tuple(Network(**each) for each in seen["outliners"]),
        seen["rotations"],
    )
    built: dict[str, Any] = {
        "prior": ShapePrior(**prior | {"parts": tuple(CombinedPart(**part) for part in prior["parts"])}),
        "appearance": appearance,
        "calibration": Calibration(**record["calibration"]),
        "validation": Validation(validation["dice"], validation["folds"]),
    }
    return TrainedModel(**record | built)
