"""The ``.ssr`` file: regions of interest and anatomical frames, with the mean shapes that they were set on."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from shapestudio.core.anatomical_frame import AnatomicalFrame
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.core.words import listed
from shapestudio.formats.archives.archive import read_archive, write_archive
from shapestudio.formats.archives.records import Records
from shapestudio.formats.atomic import all_or_nothing
from shapestudio.geometry.anatomy.regions import RegionOutline
from shapestudio.study.anatomy.regions import restrict, with_frame

REGION_SUFFIX = ".ssr"
_KIND, _VERSION = "region", 1


@dataclass(frozen=True, eq=False)
class RegionFile:
    """The ``regions`` and the ``frames`` of one or more structures, each by the structure's name."""

    regions: Mapping[str, RegionOutline] = field(default_factory=dict)
    frames: Mapping[str, AnatomicalFrame] = field(default_factory=dict)

    def among(self, structures: Collection[str]) -> "RegionFile":
        """Those of these structures. If both sides have just one, its name does not matter."""
        own = list(dict.fromkeys((*self.regions, *self.frames)))
        names = {own[0]: next(iter(structures))} if len(own) == len(structures) == 1 else {n: n for n in structures}
        if not names.keys() & set(own):
            raise ShapeStudioError(f"the region file is of {listed(own)}, and the cohort of {listed(structures)}")
        return RegionFile(
            {names[name]: each for name, each in self.regions.items() if name in names},
            {names[name]: each for name, each in self.frames.items() if name in names},
        )

    def applied(self, cohorts: Mapping[str, Cohort]) -> dict[str, Cohort]:
        """The cohorts in their frames, and cut to their regions. Structures that have neither stay as they are."""
        own, result = self.among(cohorts), dict(cohorts)
        for name, frame in own.frames.items():
            result[name] = with_frame(result[name], frame)
        for name, outline in own.regions.items():
            result[name] = restrict(result[name], outline)
        return result


_CLASSES = {
    "RegionFile": RegionFile,
    "RegionOutline": RegionOutline,
    "AnatomicalFrame": AnatomicalFrame,
    "Surface": Surface,
}


@all_or_nothing()
def save_region(path: str | Path, content: RegionFile) -> None:
    """Write regions and frames. The file holds mean shapes, and no subject's name or shape.

    Parameters
    ----------
    path : str or Path
        Usually ends in ``.ssr``.
    content : RegionFile
    """
    if not (content.regions or content.frames):
        raise ShapeStudioError("there is neither a region nor a frame to save")
    write_archive(path, _KIND, _VERSION, Records(_CLASSES, Path()).record(content))


def load_region(path: str | Path) -> RegionFile:
    """Read what ``save_region`` wrote.

    Parameters
    ----------
    path : str or Path

    Returns
    -------
    RegionFile
        Its ``applied(cohorts)`` does what ``--region`` does.
    """

    def build(record: dict[str, Any], _version: int) -> RegionFile:
        content = Records(_CLASSES, Path()).value(record)
        kinds = [(content.regions, RegionOutline), (content.frames, AnatomicalFrame)]
        if not all(isinstance(each, kind) for values, kind in kinds for each in values.values()):
            raise TypeError("the record is not of regions and frames")
        return content

    return read_archive(path, _KIND, _VERSION, build)
