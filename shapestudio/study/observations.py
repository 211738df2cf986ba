"""The raw data that a coupled model is fitted to."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from shapestudio.core.shapes import Surface
from shapestudio.core.volume import Volume
from shapestudio.fitting.inversion import Correction
from shapestudio.formats.volumes.label_maps import LabelMap

Point = tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Observation:
    """The observed structure of a new subject. Only a synthetic one knows its ``truth``."""

    name: str
    surface: Surface
    truth: Mapping[str, Surface] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Scan:
    """``seed`` lies in the observed structure and ``toward`` in the first hidden one; each is empty until placed.

    ``labels`` says which of the ``reference``'s labels make each structure, where the user has said so.
    ``source`` is the file or folder that it was read from, which a DICOM SEG export refers to.
    ``corrections`` are applied in turn to whatever is found in it.
    """

    name: str
    image: Volume
    seed: Point = ()
    toward: Point = ()
    reference: LabelMap | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    truth: Mapping[str, Surface] = field(default_factory=dict)
    source: Path | None = None
    corrections: tuple[Correction, ...] = ()
