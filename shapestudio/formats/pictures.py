"""Screenshots and animations."""

from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from shapestudio.core.arrays import Array
from shapestudio.core.progress import SILENT, Progress
from shapestudio.formats.atomic import atomic_file

_FRAME_MILLISECONDS = 50
_PALETTE_FRAMES = 4  # about this many frames, evenly spread, choose the colours


def write_png(path: str | Path, pixels: Array) -> None:
    """Write ``pixels``, bytes of shape (height, width, 3), as a PNG picture."""
    with atomic_file(path) as file:
        Image.fromarray(pixels).save(file, "PNG")


def write_gif(path: str | Path, frames: Sequence[Array], progress: Progress = SILENT) -> None:
    """Write frames, bytes of shape (height, width, 3), as a loop. They share one palette, or colours would flicker."""
    images = [Image.fromarray(frame) for frame in frames]
    samples = images[:: max(1, len(images) // _PALETTE_FRAMES)]
    strip = Image.new("RGB", (images[0].width, images[0].height * len(samples)))
    for row, image in enumerate(samples):
        strip.paste(image, (0, row * image.height))
    palette = strip.resize((strip.width // 2, strip.height // 2), Image.Resampling.NEAREST).quantize()
    first, *rest = (image.quantize(palette=palette) for image in progress.track(images, "Writing the animation"))
    with atomic_file(path) as file:
        first.save(file, "GIF", save_all=True, append_images=rest, duration=_FRAME_MILLISECONDS, loop=0, optimize=False)
