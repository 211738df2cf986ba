"""Find a model's structures in CT or MR images: a trained model needs no click, any other a seed."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from shapestudio.cli.prediction_options import add_shared, point, summarise, write_baseline
from shapestudio.cli.read_options import add_read_options, read_options
from shapestudio.cli.terminal import say, show
from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.progress import Progress
from shapestudio.core.words import counted, listed

if TYPE_CHECKING:
    from shapestudio.fitting.image.segment import SegmentingModel
    from shapestudio.study.loading.scan_files import ImageFiles

_FOR_ONE_SCAN = ("seed", "toward", "correct", "label_map", "baseline")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a file written by train, couple or fit")
    add("images", type=Path, nargs="+", metavar="IMAGE", help="an image file, a DICOM folder, or a folder of scans")
    add_shared(parser)
    add("--seed", type=point, metavar="X,Y,Z", help="a point inside the (observed) structure, in LPS mm")
    add(
        "--correct",
        type=_named_point,
        action="append",
        default=[],
        metavar="NAME=X,Y,Z",
        help="a point on a structure's true boundary, which the surface is refitted through; may be repeated",
    )
    add(
        "--label-map",
        type=Path,
        metavar="FILE",
        help="also write all structures to this .nii.gz or .seg.nrrd, or as a DICOM SEG in .dcm",
    )
    add_read_options(parser)


def run(args: argparse.Namespace, progress: Progress) -> None:
    from shapestudio.study.loading.scan_files import find_images
    from shapestudio.study.storage.trained_models import open_segmenting_model

    model, images = open_segmenting_model(args.model), find_images(args.images, options=read_options(args))
    for remark in images.remarks:
        say(remark)
    clicked = len(images) == 1 and any(getattr(args, name) for name in _FOR_ONE_SCAN)
    if clicked or list(images.paths.values()) == [args.images[0].absolute()]:
        _segment_one(args, model, images, progress)
    else:
        _segment_batch(args, model, images, progress)


def _segment_one(args: argparse.Namespace, model: "SegmentingModel", images: "ImageFiles", progress: Progress) -> None:
    from shapestudio.fitting.correction import correct
    from shapestudio.fitting.image.segment import segment
    from shapestudio.formats.volumes.files import read_image
    from shapestudio.study.steps.scan_batch import VOLUMES_TABLE, summary_of, write_volumes
    from shapestudio.study.steps.segmentation import check_label_map_path, write_label_map, write_segmentation

    ((subject, path),) = images.paths.items()
    inputs = [args.model, path]
    if args.label_map:
        check_label_map_path(args.label_map, inputs, path)
    image = read_image(path, progress.part(0.0, 0.2), images.options)
    try:
        found = segment(model, image, args.seed, args.toward, args.refine, progress.part(0.2, 0.9))
        for structure, place in args.correct:
            found = correct(found, place, structure)
    except ShapeStudioError as error:
        raise FileError(path, str(error)) from None
    write_baseline(args, found, inputs)
    written = write_segmentation(args.output, found, image, args.format, inputs, progress.part(0.9, 1.0), subject)
    summary = summary_of(subject, found, image)
    write_volumes(args.output / VOLUMES_TABLE, [summary], inputs)
    if args.label_map and args.label_map.resolve() not in {each.resolve() for each in written[-2:]}:
        write_label_map(args.label_map, found, image, written, path)
    if summary.status == "doubtful":
        say(f"{subject} is doubtful: it looks less like the training images than usual. Check its contours.")
    volumes = ", ".join(f"{name} {volume:.4g} ml" for name, volume in summary.volumes.items())
    show(f"{subject}: {volumes}" + ("" if summary.confidence is None else f"; confidence {summary.confidence:.2f}"))
    summarise(args, found)


def _segment_batch(
    args: argparse.Namespace, model: "SegmentingModel", images: "ImageFiles", progress: Progress
) -> None:
    from shapestudio.fitting.learned.model import TrainedModel
    from shapestudio.study.steps.scan_batch import VOLUMES_TABLE, segment_all, write_batch

    if given := [f"--{name.replace('_', '-')}" for name in _FOR_ONE_SCAN if getattr(args, name)]:
        raise ShapeStudioError(f"{listed(given)} can only be used with one scan, and {len(images)} were given")
    if not isinstance(model, TrainedModel):
        raise FileError(args.model, "needs a seed in each scan; `shapestudio train` makes a model for folders of scans")
    for subject in progress.part(0.0, 0.1).track(list(images), "Checking the images"):
        images[subject]
    results = segment_all(model, images, args.refine, progress.part(0.1, 1.0))
    summaries = write_batch(args.output, results, args.format, [args.model, *images.paths.values()])
    refused = [each for each in summaries if each.status == "refused"]
    if len(refused) == len(summaries):
        raise FileError(images.paths[refused[0].subject], f"{refused[0].note}; no scan could be segmented")
    for each in refused:
        say(f"{images.paths[each.subject]}: {each.note}")
    if doubtful := [each.subject for each in summaries if each.status == "doubtful"]:
        say(f"Doubtful, so check their contours: {listed(doubtful, most=20)}.")
    done = len(summaries) - len(refused)
    show(f"Segmented {done:,} of {counted(len(summaries), 'scan')}: {args.output / VOLUMES_TABLE}")


def _named_point(text: str) -> tuple[str | None, tuple[float, ...]]:
    name, _, place = text.rpartition("=")
    return name.strip() or None, point(place)
