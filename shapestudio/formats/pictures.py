"""Screenshots and animations."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from shapestudio.core.arrays import Array
from shapestudio.core.errors import FileError
from shapestudio.core.progress import SILENT, Progress
from shapestudio.formats.atomic import atomic_file, write_bytes

ANIMATION_FORMATS = {"gif": "Animated GIF", "mp4": "MP4 film"}
_FRAME_MILLISECONDS = 50
_PALETTE_FRAMES = 4  # about this many frames, evenly spread, choose the colours


def write_png(path: str | Path, pixels: Array) -> None:
    """Write ``pixels``, bytes of shape (height, width, 3), as a PNG picture."""
    with atomic_file(path) as file:
        Image.fromarray(pixels).save(file, "PNG")


def animation_format(path: str | Path) -> str:
    """The one of ``ANIMATION_FORMATS`` that a file's name asks for."""
    if (kind := Path(path).suffix[1:].lower()) not in ANIMATION_FORMATS:
        raise FileError(path, f"is not an animation format ({', '.join(ANIMATION_FORMATS)})")
    return kind


def write_animation(path: str | Path, frames: Sequence[Array], progress: Progress = SILENT) -> None:
    """Write frames, bytes of shape (height, width, 3), as a GIF or an MP4 film, as the file's name says."""
    (_write_mp4 if animation_format(path) == "mp4" else _write_gif)(path, frames, progress)


def _write_mp4(path: str | Path, frames: Sequence[Array], progress: Progress) -> None:
    """In MPEG-4 Part 2, since the usual encoder of H.264 is under the GPL."""
    import cv2

    height, width = (side - side % 2 for side in frames[0].shape[:2])  # colour is kept for blocks of 2 × 2
    with TemporaryDirectory() as folder:
        draft = Path(folder, "film.mp4")
        film = cv2.VideoWriter(str(draft), cv2.VideoWriter.fourcc(*"mp4v"), 1000 / _FRAME_MILLISECONDS, (width, height))
        try:
            for frame in progress.track(frames, "Writing the animation"):
                film.write(np.ascontiguousarray(frame[:height, :width, ::-1]))
        finally:
            film.release()
        # The encoder reports no failure, such as a full disk.
        written = cv2.VideoCapture(str(draft))
        count = written.get(cv2.CAP_PROP_FRAME_COUNT)
        written.release()
        if count != len(frames):
            raise FileError(path, "could not be encoded as MP4; the temporary folder may be full")
        write_bytes(path, draft.read_bytes())


def _write_gif(path: str | Path, frames: Sequence[Array], progress: Progress) -> None:
    """The frames share one palette, or colours would flicker."""
    images = [Image.fromarray(frame) for frame in frames]
    samples = images[:: max(1, len(images) // _PALETTE_FRAMES)]
    strip = Image.new("RGB", (images[0].width, images[0].height * len(samples)))
    for row, image in enumerate(samples):
        strip.paste(image, (0, row * image.height))
    palette = strip.resize((strip.width // 2, strip.height // 2), Image.Resampling.NEAREST).quantize()
    first, *rest = (image.quantize(palette=palette) for image in progress.track(images, "Writing the animation"))
    with atomic_file(path) as file:
        first.save(file, "GIF", save_all=True, append_images=rest, duration=_FRAME_MILLISECONDS, loop=0, optimize=False)
