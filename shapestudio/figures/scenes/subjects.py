"""A study's subjects as a gallery."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from shapestudio.core.pose import Pose
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.figures.scenes.gallery import gallery_framing, light_cells, matching_colours
from shapestudio.figures.scenes.scene import Cell, Layer, Scene
from shapestudio.geometry.anatomy.frames import standing_mean
from shapestudio.geometry.procrustes import best_pose
from shapestudio.study.state import Study

_EXCLUDED_COLOUR = "#9aa1ab"


@dataclass(frozen=True)
class GalleryLook:
    """``colours`` names the structures to show. Poses are aligned on the first of them that has a cohort."""

    colours: tuple[tuple[str, str], ...]
    aligned: bool = False
    matching: bool = False


def subject_gallery(
    study: Study, cohorts: Mapping[str, Cohort], subjects: Sequence[str], look: GalleryLook, progress: Progress = SILENT
) -> Scene:
    """A cell for each subject, which holds its corresponded shapes where there are any and else the loaded ones."""
    loaded = {(shape.subject, shape.structure): shape.surface for shape in study.shapes}
    included = {(shape.subject, shape.structure) for shape in study.included}
    shown = {name: cohorts[name] for name, _ in look.colours if name in cohorts}
    tints = {name: matching_colours(cohort.points[0]) for name, cohort in shown.items() if look.matching}
    anchor = next(iter(shown.values()), None) if look.aligned else None
    mean = standing_mean(anchor) if anchor else None
    cells = []
    for subject in subjects:
        pose = Pose()
        if anchor and mean and subject in anchor.subjects:
            pose = best_pose(anchor.surface(subject).points, mean.points)
        layers = []
        for name, colour in look.colours:
            corresponded = name in shown and subject in shown[name].subjects
            surface: Surface | None = shown[name].surface(subject) if corresponded else loaded.get((subject, name))
            if surface:
                shade = colour if (subject, name) in included else _EXCLUDED_COLOUR
                moved = surface.with_points(pose.apply(surface.points))
                layers.append(Layer(moved, shade, values=tints.get(name) if corresponded else None))
        label = f"{subject}: excluded" if subject in study.excluded else subject
        cells.append(Cell(tuple(layers), label, key=subject))
    drawn = light_cells(cells, progress)
    caption = "" if drawn else "Nothing is shown. Open a structure's eye."
    turned = set(anchor.subjects if anchor else ()).intersection(subjects)
    unturned = set(subjects) - turned
    as_loaded = (each for each in study.shapes if each.subject in unturned)
    anatomical = all(each.oriented for each in as_loaded) and (not turned or bool(mean and mean.anatomical))
    return Scene(drawn, caption=caption, framing=(gallery_framing(drawn), look.colours), anatomical=anatomical)
