"""A model of shapes over time as one versioned file, and its motion as meshes."""

from pathlib import Path
from typing import Any

import numpy as np

from shapestudio.core.shapes import Surface
from shapestudio.formats.archive import read_archive, write_archive
from shapestudio.models.phase_model import PhaseModel
from shapestudio.study.model_files import model_from_record, model_record

PHASE_MODEL_SUFFIX = ".ssm4"
_KIND, _VERSION = "phase model", 1


def save_phase_model(path: str | Path, model: PhaseModel) -> None:
    write_archive(path, _KIND, _VERSION, {"phases": model.phases, "joined": model_record(model.joined)})


def load_phase_model(path: str | Path) -> PhaseModel:
    return read_archive(path, _KIND, _VERSION, _from_record)


def mean_frames(model: PhaseModel, count: int) -> dict[str, Surface]:
    """The mean shape at ``count`` even steps from the first phase to the last."""
    positions = enumerate(np.linspace(0, len(model.phases) - 1, count), 1)
    return {f"frame_{number:0{len(str(count))}d}": model.shape_at(position) for number, position in positions}


def _from_record(record: dict[str, Any]) -> PhaseModel:
    return PhaseModel(record["phases"], model_from_record(record["joined"]))
