"""Give a cohort its region of interest and its anatomical frame."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from shapestudio.core.anatomical_frame import AnatomicalFrame
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.executor import serial_blas
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.geometry.anatomy.frames import frame_from_directions, mean_shape, upright
from shapestudio.geometry.anatomy.regions import RegionOutline
from shapestudio.geometry.procrustes import best_pose
from shapestudio.geometry.topology import area
from shapestudio.study.anatomy.renumbering import numbered_like

if TYPE_CHECKING:
    from shapestudio.study.anatomy.anchored import AnchoredLandmarks


def outline_of(cohort: Cohort, outline: RegionOutline | None = None) -> RegionOutline:
    """An outline on the cohort's whole mean, to be drawn on with its ``cut`` and ``paint``.

    Parameters
    ----------
    cohort : Cohort
    outline : RegionOutline, optional
        An earlier one to go on with, which may be from another cohort of the same structure.

    Returns
    -------
    RegionOutline
        Standing as the mean of the cohort's models does.
    """
    whole = cohort.unrestricted
    mean = mean_shape(whole)
    if outline is None:
        return RegionOutline(mean)
    try:
        marked = numbered_like(outline.mean, whole)
    except ShapeStudioError as error:
        raise ShapeStudioError(f"the region of interest does not fit: {error}") from None
    return outline.on(marked, best_pose(marked.points, mean.points))


@serial_blas
def restrict(cohort: Cohort, outline: RegionOutline) -> Cohort:
    """Cut the same region out of every subject.

    Parameters
    ----------
    cohort : Cohort
    outline : RegionOutline
        It takes the place of any earlier region. One from another cohort is carried over by registering the means.

    Returns
    -------
    Cohort
        Of open meshes, each in its subject's own frame. Alignment, models and tests then see only the region.
    """
    whole = cohort.unrestricted
    if outline.is_whole:
        return whole
    region = outline_of(whole, outline).region()
    frame = whole.frame
    if frame is None and upright(whole)[1] == "principal axes":  # the part stands as the whole does
        frame = AnatomicalFrame(region.whole.points, whole.faces, "principal axes")
    if len(region.faces):
        share, labels = f"{area(region.of(region.whole)) / area(region.whole):.0%} of the mean's surface", ()
    else:
        share = f"{len(region.corners)} of {len(region.whole.points)} points"
        labels = tuple(whole.point_labels[row] for row in region.corners[:, 0]) if whole.point_labels else ()
    return replace(
        whole,
        points=region.points_of(whole.points),
        faces=region.faces,
        point_labels=labels,
        links=None,
        notes=(*whole.notes, f"Only a region of interest of {whole.structure} is used: {share}."),
        frame=frame and AnatomicalFrame(region.points_of(frame.points), region.faces, frame.source),
        region=region,
        whole=whole,
    )


def with_frame(cohort: Cohort, frame: AnatomicalFrame) -> Cohort:
    """Make the cohort's mean stand in an anatomical frame, in models, maps and figures. No subject moves.

    Parameters
    ----------
    cohort : Cohort
    frame : AnatomicalFrame
        Of the whole shape. One from another cohort is carried over by registering the means.

    Returns
    -------
    Cohort
    """
    whole = cohort.unrestricted
    try:
        standing = numbered_like(Surface(frame.points, frame.faces), whole)
    except ShapeStudioError as error:
        raise ShapeStudioError(f"the anatomical frame does not fit: {error}") from None
    whole = replace(whole, frame=AnatomicalFrame(standing.points, standing.faces, frame.source))
    if cohort.region is None:
        return whole
    part = cohort.region.of(standing)
    return replace(cohort, frame=AnatomicalFrame(part.points, part.faces, frame.source), whole=whole)


def frame_of_files(cohort: Cohort) -> AnatomicalFrame:
    """The frame of subjects whose files are in LPS without saying so. Refuses if they are not oriented alike.

    Parameters
    ----------
    cohort : Cohort

    Returns
    -------
    AnatomicalFrame
        For ``with_frame``.
    """
    whole = replace(cohort.unrestricted, frame=None)
    if upright(whole)[1] not in ("scanner", "shared"):
        raise ShapeStudioError(f"the subjects of {cohort.structure} share no frame, so their axes cannot be anatomical")
    return AnatomicalFrame(mean_shape(whole).points, whole.faces, "user")


def frame_from_landmarks(
    cohort: Cohort, landmarks: "AnchoredLandmarks", directions: Mapping[str, tuple[str, str]]
) -> AnatomicalFrame:
    """Set the anatomical frame by landmarks.

    Parameters
    ----------
    cohort : Cohort
    landmarks : AnchoredLandmarks
    directions : mapping of str to pair of str
        Two directions, each from one landmark to another: ``{"superior": ("notch", "head"), "left": ("a", "b")}``.
        A name such as ``"a+b"`` is the midpoint. The first direction holds exactly.

    Returns
    -------
    AnatomicalFrame
    """
    mean = mean_shape(cohort.unrestricted)
    vectors = {
        direction: landmarks.point(end, cohort.structure, mean.points)
        - landmarks.point(start, cohort.structure, mean.points)
        for direction, (start, end) in directions.items()
    }
    return frame_from_directions(mean, vectors, "landmarks")
