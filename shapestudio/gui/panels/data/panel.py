"""Subjects and structures, and the gallery."""

import re
from typing import Any

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.subject import LeftOut
from shapestudio.core.words import counted
from shapestudio.figures.scenes.subjects import GalleryLook, subject_gallery
from shapestudio.gui.panels.base import Context, Panel
from shapestudio.gui.panels.data.structure_picker import StructurePicker
from shapestudio.gui.widgets.controls import CollapsibleSection, Entry, Text, Tick, allow, button, row, sentence
from shapestudio.gui.widgets.pager import Pager
from shapestudio.gui.widgets.table import Row, TableView
from shapestudio.gui.widgets.theme import icon
from shapestudio.study.editing import renamed
from shapestudio.study.quality.fixes import decided, mirror
from shapestudio.study.quality.pooling import with_sides_pooled
from shapestudio.study.settings import Combination
from shapestudio.study.shapes import DOUBTFUL, EXCLUDED, Decision, by_structure
from shapestudio.study.status import CohortStatus


class DataPanel(Panel):
    has_structure = False
    shows_remarks = False

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._eyes: dict[str, bool] = {}
        self._icons: dict[tuple[bool, str], Any] = {}
        self._single: str | None = None
        self.structures = TableView(self.session.choose, most_rows=6)
        self.structures.mark_pressed = self._toggle_eye
        self.subjects = TableView(self._show_one, self._include)
        self._obstacle = Text(kind="warning")
        self._count, self._reason = Text(), Text(kind="warning")
        self._left_out = False
        self.for_structure = button("Exclude from this structure", self._toggle_for_structure)
        self._aligned = Tick("Align poses", self.refresh)
        self._matching = Tick("Matching colours", self.refresh)
        self._matching.setToolTip("Corresponding points get the same colour on every subject")
        self._pager = Pager(self.refresh)
        self._back = button("Back to the gallery", lambda: self._show_one(None))
        self.combine = button("Model together…", self._pick_structures)
        self.picker = StructurePicker(self._combine, self)
        self.pool = button("Pool sides…", self._pool)
        self._own_structure = row(button("Rename…", self._rename), button("Mirror", self._mirror))
        self.filter = Entry("Include only: age >= 40; sex = female", self._apply_filter)
        subjects = CollapsibleSection("Subjects").add(
            self._count,
            self._reason,
            self.filter,
            self.subjects,
            self.for_structure,
            row(
                button("Include all", lambda: self._include_all(True)),
                button("Exclude all", lambda: self._include_all(False)),
            ),
        )
        self.stack(
            CollapsibleSection("Structures").add(
                self.structures,
                self._own_structure,
                row(self.combine, self.pool, button("Remove", self._remove)),
                self._obstacle,
            ),
            CollapsibleSection("Gallery").add(row(self._aligned, self._matching), self._pager, self._back),
            subjects,
            stretched=subjects,
        )

    def refresh(self) -> None:
        study, cohort_status = self.session.study, self.session.cohort_status
        self._list_subjects(cohort_status or CohortStatus())
        allow(self.filter, "" if self.session.joined() else "Drop a table of covariates to filter by them")
        allow(self.combine, "" if len(self.session.singles.cohorts) > 1 else "This needs two corresponded structures")
        allow(self.pool, "" if len(study.structures) > 1 else "This needs a left and a right structure")
        allow(self._own_structure, "" if self.session.structure in study.structures else "Choose a loaded structure")
        if cohort_status:
            self._list_structures(cohort_status)
            self._draw(cohort_status)

    def picked(self, key: Any, point: Array) -> None:
        self.subjects.select(key)
        self.refresh()

    def _list_subjects(self, cohort_status: CohortStatus) -> None:
        study, structure, chosen = self.session.study, self.session.structure, self.subjects.key
        reasons: dict[str, dict[str, str]] = {name: {} for name in study.subjects}
        cohorts = cohort_status.of(study.structures).cohorts.values()
        excluded = (LeftOut(*shape.key, EXCLUDED) for shape in study.shapes if shape.decision == "excluded")
        for item in (*study.left_out, *(item for cohort in cohorts for item in cohort.left_out), *excluded):
            if item.subject in reasons and item.subject not in study.excluded:
                reasons[item.subject][item.structure] = item.reason
        rows = [Row([name, ", ".join(own)], name, name not in study.excluded) for name, own in reasons.items()]
        self.subjects.fill(["Included", "Left out of"], rows)
        count = f"{len(reasons) - len(study.excluded)} of {counted(len(reasons), 'subject')} included"
        partly = sum(map(bool, reasons.values()))
        self._count.say(f"{count}; {partly} of them left out of a structure" if partly else count)

        reason = reasons.get(chosen, {}).get(structure, "")
        self._reason.say(sentence(f"Left out of {structure}: {reason}") if reason else "")
        self._left_out = bool(reason)
        self.for_structure.setText(f"Include in {structure}" if reason else f"Exclude from {structure}")
        has_shape = chosen not in study.excluded and any(shape.key == (chosen, structure) for shape in study.shapes)
        can_change = has_shape and (not reason or reason == EXCLUDED or reason.startswith(DOUBTFUL))
        allow(self.for_structure, "" if can_change else "Choose an included subject that has a usable shape of it")

    def _toggle_for_structure(self) -> None:
        """Ending an exclusion does not also overrule a doubt."""
        study, subject, structure = self.session.study, self.subjects.key, self.session.structure
        was_excluded = any(shape.key == (subject, structure) and shape.decision == "excluded" for shape in study.shapes)
        decision: Decision = "" if was_excluded else "included" if self._left_out else "excluded"
        label = f"{'include' if self._left_out else 'exclude'} {subject}"
        self.session.change(label, shapes=decided(study.shapes, decision, [subject], [structure]))

    def _list_structures(self, cohort_status: CohortStatus) -> None:
        session, groups = self.session, by_structure(self.session.study.shapes)
        rows = []
        for name in session.structures:
            cohort, look = cohort_status.cohorts.get(name), (self._visible(name), session.colour(name))
            state = f"{len(cohort)} × {cohort.points.shape[1]:,} points" if cohort else "model file"
            if name in cohort_status.obstacles:
                state = f"{len(groups.get(name, ()))}, not corresponded"
            if look not in self._icons:
                self._icons[look] = icon("eye" if look[0] else "eye-off-outline", look[1])
            rows.append(Row(["", name, state], name, icon=self._icons[look]))
        self.structures.fill(["", "Structure", "Shapes"], rows)
        self.structures.select(session.structure)
        self._obstacle.say(sentence(session.obstacle()))
        for tick in (self._aligned, self._matching):
            allow(tick, "" if cohort_status.cohorts else "This needs shapes in correspondence")

    def _draw(self, cohort_status: CohortStatus) -> None:
        study = self.session.study
        if self._single not in study.subjects:
            self._single = None
        allow(self._back, "" if self._single else "The gallery is shown")
        shown = list(filter(self._visible, study.structures))
        drawn = dict.fromkeys(shape.subject for shape in study.shapes if shape.structure in shown)
        subjects = [self._single] if self._single else self._pager.page_of(list(drawn) or study.subjects)
        colours = tuple((name, self.session.colour(name)) for name in shown)
        look = GalleryLook(colours, self._aligned.isChecked(), self._matching.isChecked())
        scene = self.session.need(
            "gallery",
            (cohort_status, subjects, look),
            "",
            lambda progress: subject_gallery(study, cohort_status.cohorts, subjects, look, progress),
        )
        if scene:
            self.view3d.show_scene(scene)

    def _visible(self, structure: str) -> bool:
        return self._eyes.get(structure, structure == self.session.structure)

    def _toggle_eye(self, name: str) -> None:
        self._eyes[name] = not self._visible(name)
        self.refresh()

    def _show_one(self, subject: str | None) -> None:
        self._single = subject
        self.subjects.select(subject)
        self.refresh()

    def _include(self, subject: str, included: bool) -> None:
        label = f"{'include' if included else 'exclude'} {subject}"
        self.session.edit(label, self.session.study.including([subject], included))

    def _include_all(self, included: bool) -> None:
        study = self.session.study
        self.session.edit(f"{'include' if included else 'exclude'} all", study.including(study.subjects, included))

    def _rename(self) -> None:
        old = self.session.structure
        new = self.context.dialogs.text("Rename structure", "Name", old) if old in self.session.study.structures else ""
        if new in self.session.structures and new != old:
            self.context.notify([f"There is already a structure named {new}."])
        elif new and new != old:
            self.session.edit(f"rename {old}", renamed(self.session.study, structures={old: new}))
            self.session.choose(new)

    def _pick_structures(self) -> None:
        """Those whose eyes are open start ticked or, with fewer than two, all of them."""
        names = list(self.session.singles.cohorts)
        shown = [name for name in names if self._visible(name)]
        self.picker.ask(names, shown if len(shown) > 1 else names)

    def _combine(self, made: Combination) -> None:
        self.session.change("combining structures", combinations={**self.session.study.combinations, made.name: made})
        self.session.choose(made.name)
        self.context.go_to("Model")

    def _pool(self) -> None:
        dialogs, names = self.context.dialogs, self.session.study.structures
        title = "Pool two sides as one structure"
        lefts = sorted(names, key=lambda name: "left" not in name.lower())
        if not (left := dialogs.one_of(title, "The left side", lefts)):
            return
        rights = sorted((name for name in names if name != left), key=lambda name: "right" not in name.lower())
        if not (right := dialogs.one_of(title, "The right side, which is mirrored", rights)):
            return
        stem = re.sub("(?i)left", "", left).strip(" _-:")
        if name := dialogs.text(title, "Name", stem if stem and stem not in names else "both sides"):
            self.session.edit_slowly("pooling sides", lambda study, _: with_sides_pooled(study, name, left, right))
            self.session.choose(name)

    def _apply_filter(self) -> None:
        joined, study = self.session.joined(), self.session.study
        conditions = [part for part in self.filter.text().split(";") if part.strip()]
        if joined and conditions:
            try:
                kept = joined.where(*conditions)
            except ShapeStudioError as error:
                self.context.notify([sentence(str(error))])
            else:
                self.session.change("the filter", excluded=frozenset(study.subjects) - set(kept))

    def _mirror(self) -> None:
        name = self.session.structure
        self.session.edit_slowly("mirror", lambda study, _: study.with_shapes(mirror(study.shapes, None, [name])))

    def _remove(self) -> None:
        name = self.session.structure
        self.session.edit(f"remove {name}", self.session.study.without_structure(name))
