"""Takes the manual's pictures of the window, on the synthetic samples.

python benchmarks/window_pictures.py docs/pictures [NAME ...]
"""

import sys
from collections.abc import Callable
from pathlib import Path

from window_driver import Driver

from shapestudio.study import sample_studies
from shapestudio.study.state import Study

# A picture's name -> its study, its step, and the button to press first.
PICTURES: dict[str, tuple[Callable[[], Study], str, str]] = {
    "data": (sample_studies.organs, "Data", ""),
    "correspond": (sample_studies.organs, "Correspond", ""),
    "model": (sample_studies.organs, "Model", ""),
    "evaluate": (sample_studies.organs, "Evaluate", "run"),
    "statistics": (sample_studies.organs, "Statistics", "run"),
    "couple": (sample_studies.teacups, "Couple", ""),
    "segment": (sample_studies.heart_phantom, "Segment", "run"),
}


def main(folder: Path, names: list[str]) -> None:
    driver = Driver()
    window = driver.window
    for name in names or PICTURES:
        make_study, step, button = PICTURES[name]
        window.document.begin(make_study())
        driver.go(step)
        if button:
            driver.press(button)
        while window.status.cancel.isVisible():
            driver.wait()
        window.viewport.pixels()  # a gallery fills over several frames, and this completes it
        window.grab().save(str(folder / f"{name}.png"))
    window.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
