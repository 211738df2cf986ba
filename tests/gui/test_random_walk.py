"""Presses whatever is enabled, in any order, without waiting for what the last press started."""

import os
import random
from dataclasses import replace

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QAbstractButton, QAbstractSlider, QComboBox, QSpinBox, QTableView, QTabWidget, QWidget

from shapestudio.gui.viewport.slice_view import SliceView
from shapestudio.gui.widgets.chart_view import ChartView
from shapestudio.samples.covariates import synthetic_study
from shapestudio.samples.hearts import synthetic_heart_scan
from shapestudio.samples.phases import synthetic_beats
from shapestudio.study.observations import Scan
from shapestudio.study.sample_studies import study_of
from shapestudio.study.storage.project import load_project, save_project

STEPS = 220
SEEDS = range(int(os.environ.get("SHAPESTUDIO_WALKS", 2)))
CONTROLS = (QAbstractButton, QAbstractSlider, QComboBox, QSpinBox, QTableView, QTabWidget, ChartView, SliceView)


class Walker:
    def __init__(self, user, seed, folder, drops):
        self.user, self.window, self.rng, self.folder, self.drops = (
            user,
            user.window,
            random.Random(seed),
            folder,
            drops,
        )
        dialogs, rng = self.window.dialogs, self.rng
        dialogs.files = lambda _: [rng.choice(drops)]
        dialogs.folder = lambda _: rng.choice([None, folder / f"out{rng.randrange(99)}"])
        dialogs.new_file = lambda _, name, kinds: rng.choice([None, folder / f"{name}.{rng.choice(list(kinds))}"])
        dialogs.one_of = lambda _, label, options: rng.choice(options)
        dialogs.text = lambda *_: rng.choice([None, "", "liver", "<i>$x$ & ü"])
        dialogs.interpretation = lambda ambiguity: rng.choice([None, *ambiguity.interpretations])
        dialogs.decide = lambda _, *answers: rng.choice([None, *answers])

    def step(self):
        menus = self.window.menus
        moves = {
            self.press: 12,
            lambda: self.rng.choice(list(menus.navigation.steps.values())).trigger(): 3,
            menus.undo.trigger: 1,
            menus.redo.trigger: 0.5,
            menus.save.trigger: 0.3,
            self.window.jobs.cancel: 1,
            self.user.session.retry: 0.5,
            self.export: 1,
            lambda: self.window.open_paths([self.rng.choice(self.drops)]): 0.7,
            lambda: self.click(self.window.viewport): 1,
        }
        self.rng.choices(list(moves), list(moves.values()))[0]()
        self.user.qtbot.wait(self.rng.choice([0, 0, 5, 40]))

    def press(self):
        controls = [
            each
            for each in self.window.workspace.findChildren(QWidget)
            if isinstance(each, CONTROLS) and each.isVisible() and each.isEnabled()
        ]
        kind = self.rng.choice(CONTROLS + (QAbstractButton,) * 3)
        match self.rng.choice([each for each in controls if isinstance(each, kind)] or [None]):
            case QAbstractButton() as control:
                control.click()
            case QAbstractSlider() | QSpinBox() as control:
                control.setValue(self.rng.randint(control.minimum(), min(control.maximum(), control.minimum() + 200)))
            case QComboBox() | QTabWidget() as control if control.count():
                control.setCurrentIndex(self.rng.randrange(control.count()))
            case QTableView() as control:
                self.click(control.viewport(), self.rng.choice([10, 60]))
            case ChartView() as control if control.picture and control.picture.values:
                self.click(control, *self.rng.choice(control.picture.positions.tolist()))
            case SliceView() as control:
                self.click(control)

    def click(self, widget, x=None, y=None):
        place = QPoint(round(x or self.rng.randrange(widget.width())), round(y or self.rng.randrange(widget.height())))
        self.user.qtbot.mouseClick(widget, Qt.MouseButton.LeftButton, pos=place)

    def export(self):
        menu = self.window.menus.export_menu
        menu.aboutToShow.emit()
        if actions := [action for action in menu.actions() if action.text()]:
            self.rng.choice(actions).trigger()


@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_breaks_and_the_study_can_still_be_saved(user, seed, write_cohort, tmp_path):
    cohorts, table = synthetic_study(8, subdivisions=2)
    beats = synthetic_beats(5, 2, subdivisions=1)
    scan = Scan("scan", synthetic_heart_scan().image)
    study = replace(study_of(cohorts), covariates=table, points=100, scan=scan, phases={beats.structure: beats})
    save_project(tmp_path / "start.ssp", study)
    folder = write_cohort(cohorts["spleen"], tmp_path / "other")
    (tmp_path / "bad.ply").write_text("ply")
    user.window.document.begin(study)
    walker = Walker(
        user, seed, tmp_path, [folder, next(folder.iterdir()), tmp_path / "bad.ply", tmp_path / "start.ssp"]
    )
    for _ in range(STEPS):
        walker.step()

    last = user.session.study
    user.window.dialogs.decide = lambda *_: "Discard"
    assert user.window.close()
    save_project(tmp_path / "end.ssp", last)
    reopened = load_project(tmp_path / "end.ssp")
    assert (reopened.subjects, reopened.excluded, reopened.results.keys()) == (
        last.subjects,
        last.excluded,
        last.results.keys(),
    )
