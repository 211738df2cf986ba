"""Picks one of the cohort's subjects, or a shape from outside it."""

from collections import Counter
from pathlib import Path

from PySide6.QtWidgets import QWidget

from shapestudio.core.ambiguity import ReadOptions
from shapestudio.core.progress import Progress
from shapestudio.gui.app.asking import read_asking
from shapestudio.gui.panels.base import Context
from shapestudio.gui.widgets.controls import Action, Dropdown, icon_button, row
from shapestudio.study.loading.inputs import load_shapes
from shapestudio.study.loading.opening import holds_only_shapes, with_test_shapes
from shapestudio.study.shapes import Loaded, Shape


class ShapeChooser(QWidget):
    """``value`` is a training subject's name, or a ``Shape`` that no model was trained on."""

    def __init__(self, context: Context, chosen: Action, with_subjects: bool = True) -> None:
        super().__init__()
        self._context, self._chosen, self._with_subjects = context, chosen, with_subjects
        self.choice = Dropdown(chosen)
        browse = icon_button(
            "folder-open-outline",
            "Open a new shape, or drop one on the window",
            lambda: context.browse_files("Open a new shape"),
        )
        row(self.choice, browse, parent=self)

    @property
    def value(self) -> str | Shape | None:
        """The choice; None if nothing is on offer."""
        return self.choice.value

    @property
    def name(self) -> str:
        """That of the chosen subject; empty if there is none."""
        return self.value.subject if isinstance(self.value, Shape) else self.value or ""

    def refresh(self) -> None:
        """Offer the shapes that suit the current structure."""
        session = self._context.session
        if session.cohort_status is None:
            return
        cohort, study = session.cohort, session.study
        trained = dict.fromkeys(cohort.subjects if cohort else ())
        options: dict[str | Shape, str] = {name: name for name in trained if self._with_subjects}
        for shape in study.shapes:
            if cohort is None:
                options[shape] = f"{shape.subject} ({shape.structure})"
            elif shape.structure == cohort.structure and shape.subject not in trained:
                options[shape] = f"{shape.subject} (excluded)"
            elif shape.structure == cohort.structure and not self._with_subjects and shape.cut_off:
                options[shape] = f"{shape.subject} (cut off)"
        namesakes = Counter(shape.subject for shape in study.test_shapes)
        for shape in study.test_shapes:
            note = f"new, {shape.structure}" if namesakes[shape.subject] > 1 else "new"
            options[shape] = f"{shape.subject} ({note})"
        self.choice.offer(options)

    def take(self, paths: list[Path]) -> bool:
        """Files become new shapes to choose from. A folder is a cohort, and is left to the study."""
        if not paths or not holds_only_shapes(paths):
            return False

        def read(options: ReadOptions, progress: Progress) -> Loaded:
            return load_shapes(paths, progress=progress, options=options)

        read_asking(self._context, f"reading {paths}", "Reading", read, self._add)
        return True

    def _add(self, loaded: Loaded) -> None:
        session = self._context.session
        self._context.notify([*map(str, loaded.refused), *map(str, loaded.left_out)])
        if loaded.shapes:
            session.edit("opening a new shape", with_test_shapes(session.study, loaded.shapes))
            self.refresh()
            known = session.cohort or session.study.models.get(session.structure)
            own = [shape for shape in loaded.shapes if shape.structure == session.structure]
            own += [shape for shape in loaded.shapes if known and shape.labels == known.labels]
            self.choice.select([*own, *loaded.shapes][0])
            self._chosen()
