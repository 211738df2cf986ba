"""Choosing other structures from a study's label maps. Only what is new is read."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from shapestudio.core.progress import SILENT, Progress
from shapestudio.formats.discovery import known_suffix
from shapestudio.formats.volumes.files import VOLUME_SUFFIXES
from shapestudio.study.editing import renamed
from shapestudio.study.loading.inputs import labels_on_offer, load_shapes
from shapestudio.study.loading.labels import LabelChoice
from shapestudio.study.shapes import Loaded, Shape, by_structure
from shapestudio.study.state import Study


def label_maps_of(study: Study) -> list[Path]:
    """The label maps that its shapes came from."""
    return list(dict.fromkeys(shape.source for shape in _from_label_maps(study)))


def label_rows(study: Study, progress: Progress = SILENT) -> list[tuple[str, str]]:
    """A name and labels for each present structure, and then the labels that were dropped, without a name."""
    shapes = _from_label_maps(study)
    if not all(shape.label_choice for shape in shapes):  # a version 1 project does not record them
        offers = labels_on_offer(label_maps_of(study), progress, shapes[0].read_options)
        return [(offer.name, offer.labels) for offer in offers]
    present = _present_choices(study)
    return [*present.items(), *(("", labels) for labels in study.label_choices if labels not in present.values())]


def relabelled(study: Study, structures: Mapping[str, str], progress: Progress = SILENT) -> tuple[Study, Loaded]:
    """The study with ``structures`` in place of all that came from label maps; and what had to be read for that.

    A structure whose labels stay keeps its corrections and its correspondence, under its old name or a new one.
    """
    shapes, new_names = _from_label_maps(study), _reusable(study, structures)
    wanted = {name: labels for name, labels in structures.items() if name not in new_names.values()}
    loaded = load_shapes(label_maps_of(study), wanted, progress, shapes[0].read_options) if wanted else Loaded()
    if not (loaded.shapes or new_names):
        return study, loaded
    gone = {shape for shape in shapes if shape.structure not in new_names}
    changed = replace(study, shapes=tuple(shape for shape in study.shapes if shape not in gone))
    for name in set(study.structures) - set(changed.structures):
        changed = changed.without_structure(name)
    changed = renamed(changed, structures={old: new for old, new in new_names.items() if old != new})
    return replace(changed, excluded=study.excluded).with_loaded(loaded), loaded


def _from_label_maps(study: Study) -> list[Shape]:
    return [shape for shape in study.shapes if known_suffix(shape.source, VOLUME_SUFFIXES)]


def _present_choices(study: Study) -> dict[str, str]:
    """Pooled sides came from two choices, and are not among these."""
    groups = by_structure(_from_label_maps(study))
    return {name: own[0].label_choice for name, own in groups.items() if len({s.label_choice for s in own}) == 1}


def _reusable(study: Study, structures: Mapping[str, str]) -> dict[str, str]:
    """The new name of each present structure that reading again would only repeat."""
    shapes, present = _from_label_maps(study), _present_choices(study)
    everyone, groups = {shape.subject for shape in shapes}, by_structure(shapes)
    # Where a subject has several files, a structure's name can choose among them.
    may_rename = len({(shape.subject, shape.source) for shape in shapes}) == len(everyone)
    names: dict[str, str] = {}
    for new in sorted(structures, key=lambda name: name not in present):
        labels = str(LabelChoice.parse(structures[new]))
        for old in sorted(present, key=lambda name: name != new):
            lacking = {each.subject for each in study.left_out if each.structure == old}
            complete = everyone <= lacking | {shape.subject for shape in groups[old]}
            if present[old] == labels and complete and old not in names and (old == new or may_rename):
                names[old] = new
                break
    return names
