"""The scans in files and folders, each named after its patient and matched to a cohort's subjects."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from shapestudio.core.ambiguity import BY_EVIDENCE, ReadOptions
from shapestudio.core.errors import FileError
from shapestudio.core.file_formats import DICOM
from shapestudio.core.matching import match_names
from shapestudio.core.shapes import Cohort
from shapestudio.core.subject import Subject
from shapestudio.core.volume import Volume
from shapestudio.core.words import listed
from shapestudio.formats.discovery import as_text, in_natural_order, known_suffix, stem_of
from shapestudio.formats.exports import own_files
from shapestudio.formats.volumes.dicom.frames import is_dicom
from shapestudio.formats.volumes.files import VOLUME_SUFFIXES, read_image
from shapestudio.formats.volumes.slicer_segmentation import SLICER_SUFFIX

_MAX_DEPTH = 3
_LABEL_WORDS = "labels?|masks?|gt|segs?|segmentations?|truth|ground[_ -]?truth"
_IMAGE_WORDS = "images?|img|imaging|scans?|volume|vol|ct|mri?|dicom|t1w?|t2w?"
# As whole words: they say what a file holds, and not whose it is.
_LABELS, _KIND_OF_FILE = (
    re.compile(rf"(?i)(?<![a-z])(?:{words})(?![a-z])") for words in (_LABEL_WORDS, f"{_LABEL_WORDS}|{_IMAGE_WORDS}")
)


@dataclass(frozen=True, eq=False)
class ImageFiles(Mapping[str, Volume]):
    """Scans by subject, each read when it is asked for, so that they need not fit in memory together.

    Attributes
    ----------
    paths : mapping of str to Path
    options : ReadOptions
    remarks : tuple of str
        Sentences on the files that were passed over.
    """

    paths: Mapping[str, Path]
    options: ReadOptions = BY_EVIDENCE
    remarks: tuple[str, ...] = ()

    def __getitem__(self, name: str) -> Volume:
        return read_image(self.paths[name], options=self.options)

    def __contains__(self, name: object) -> bool:
        return name in self.paths

    def __iter__(self) -> Iterator[str]:
        return iter(self.paths)

    def __len__(self) -> int:
        return len(self.paths)


def find_images(
    paths: str | Path | Iterable[str | Path],
    cohort: Cohort | Mapping[str, Cohort] | None = None,
    options: ReadOptions = BY_EVIDENCE,
) -> ImageFiles:
    """Find the scans in files and folders.

    A scan is named by its file, or by its folder where that is a DICOM series or where files share a name. In a folder,
    our own results are passed over, and so are files that are named as labels (``_gt``, ``mask``) beside other images.

    Parameters
    ----------
    paths : path or iterable of paths
    cohort : Cohort or mapping of str to Cohort, optional
        If given, the scans are matched to its subjects by name: ``case7_0000`` and ``image_7`` stand for the subjects
        ``case7`` and ``label_7``.
    options : ReadOptions

    Returns
    -------
    ImageFiles
        A mapping of name to Volume, for `train` and `segment_all`.
    """
    given = [Path(path).absolute() for path in ([paths] if isinstance(paths, str | Path) else paths)]
    found, remarks = list[Path](), list[str]()
    for path in given:
        own = _scans_below(path, _MAX_DEPTH) if path.is_dir() else [path]
        ours = own_files(own) if path.is_dir() else {}
        own = [each for each in own if each not in ours]
        labels = [each for each in own if _LABELS.search(str(each.relative_to(path)))]
        if labels and len(labels) < len(own):
            remarks.append(f"Taken for labels, not scans: {listed(str(each.relative_to(path)) for each in labels)}.")
            own = [each for each in own if each not in labels]
        if not own:
            raise FileError(path, f"holds no scans ({', '.join(VOLUME_SUFFIXES)})")
        found += own
    named = _named(list(dict.fromkeys(found)))
    if cohort is None:
        return ImageFiles(named, options, tuple(remarks))
    cohorts = [cohort] if isinstance(cohort, Cohort) else cohort.values()
    subjects = list({each.id: each for own in cohorts for each in own.identities}.values())
    matched = _matched(named, subjects)
    if not matched:
        names = listed((each.id for each in subjects), most=3)
        raise FileError(given[0], f"has no image named after a subject: {listed(named, most=3)}, against {names}")
    if unused := [name for name, path in named.items() if path not in matched.values()]:
        remarks.append(f"No subject of the cohort is named like the image {listed(unused, 'or')}.")
    return ImageFiles(matched, options, tuple(remarks))


def scan_name(path: Path) -> str:
    """The patient's name, by a scan's file or folder; by the folder above if the name is such as ``ct.nii.gz``."""
    path = path.absolute()
    name = as_text(path.name) if path.is_dir() else stem_of(path)
    return name if _bare(name) or not path.parent.name else as_text(path.parent.name)


def _scans_below(folder: Path, depth: int) -> list[Path]:
    try:
        entries = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))
    except OSError as error:
        raise FileError(folder, f"cannot be read: {error.strerror}") from None
    files = [path for path in entries if not path.is_dir()]
    others = [suffix for suffix in VOLUME_SUFFIXES if suffix not in DICOM.suffixes]
    scans = [path for path in files if known_suffix(path, others) and not known_suffix(path, [SLICER_SUFFIX])]
    # A DICOMDIR only lists the series in the subfolders.
    if not scans and any(is_dicom(path) for path in files if path.name.upper() != "DICOMDIR"):
        return [folder]
    below = (scan for path in entries if depth and path.is_dir() for scan in _scans_below(path, depth - 1))
    return [*scans, *below]


def _named(paths: Sequence[Path]) -> dict[str, Path]:
    """Names that are shared give way to the folders' names, and then to both together."""
    names = {path: scan_name(path) for path in paths}
    for rename in (lambda path: path.parent.name, lambda path: f"{path.parent.name}_{stem_of(path)}", _last_three):
        counts = Counter(names.values())
        names |= {path: as_text(rename(path)) for path, name in names.items() if counts[name] > 1}
    by_name = {name: path for path, name in names.items()}
    for path, name in names.items():
        if by_name[name] != path:
            raise FileError(path, f"has the same name as {by_name[name]}; rename one of them")
    return {name: by_name[name] for name in in_natural_order(by_name)}


def _last_three(path: Path) -> str:
    return "_".join(path.parts[-3:])


def _bare(name: str) -> str:
    return re.sub(r"[ _.-]+", "_", _KIND_OF_FILE.sub("", name)).strip("_")


def _matched(named: Mapping[str, Path], subjects: Sequence[Subject]) -> dict[str, Path]:
    """Both sides of a person may share a scan, but two visits or phases never do."""
    names, ids = list(named), [each.id for each in subjects]
    found = match_names(names, subjects, by_prefix=True).found
    sides = [each for each in subjects if each.side and not each.phase]
    found = match_names(names, sides, by_person=True, by_prefix=True).found | found
    bare = [_bare(name) for name in ids]
    if not found and all(bare) and len(set(bare)) == len(ids):
        loosely = match_names(map(_bare, names), bare, by_prefix=True).found
        found = {subject: loosely[name] for subject, name in zip(ids, bare, strict=True) if name in loosely}
    for subject, indices in found.items():
        if len(indices) > 1:
            first, *others = (named[names[index]] for index in indices)
            raise FileError(
                first, f"and {listed(path.name for path in others)} are all named after {subject}; keep one"
            )
    return {subject: named[names[found[subject][0]]] for subject in ids if subject in found}
