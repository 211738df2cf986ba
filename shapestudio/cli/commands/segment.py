"""Find the structures of a coupled model in a CT or MR image, from one click."""

import argparse
from pathlib import Path

from shapestudio.cli.prediction_options import add_shared, point, summarise, write_baseline
from shapestudio.cli.read_options import add_read_options, read_options
from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.progress import Progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_shared(parser, "IMAGE", "an image file, such as NIfTI or NRRD, or a DICOM folder")
    parser.add_argument(
        "--seed", type=point, required=True, metavar="X,Y,Z", help="a point inside the observed structure, in LPS mm"
    )
    parser.add_argument(
        "--label-map",
        type=Path,
        metavar="FILE",
        help="also write all structures as one .nii.gz, or as a DICOM SEG in .dcm",
    )
    add_read_options(parser)


def run(args: argparse.Namespace, progress: Progress) -> None:
    from shapestudio.fitting.image.segment import segment
    from shapestudio.formats.volumes.files import read_image
    from shapestudio.study.steps.segmentation import check_label_map_path, write_label_map, write_segmentation
    from shapestudio.study.storage.models import load_coupled_model

    model, inputs = load_coupled_model(args.model), [args.model, args.input]
    if args.label_map:
        check_label_map_path(args.label_map, inputs, args.input)
    image = read_image(args.input, progress.part(0.0, 0.2), read_options(args))
    try:
        prediction = segment(model, image, args.seed, args.toward, args.refine, progress.part(0.2, 0.9))
    except ShapeStudioError as error:
        raise FileError(args.input, str(error)) from None
    write_baseline(args, prediction)
    written = write_segmentation(args.output, prediction, image, args.format, inputs, progress.part(0.9, 1.0))
    if args.label_map:
        write_label_map(args.label_map, prediction.surfaces, image, written, args.input)
    summarise(args, prediction)
