"""The panels, in the order of a study. Each is imported and built when it is first opened."""

import importlib
from typing import NamedTuple

from shapestudio.gui.panels.base import Panel


class Module(NamedTuple):
    icon: str
    purpose: str


MODULES = {
    "Data": Module("database-outline", "Subjects and structures"),
    "Model": Module("tune-variant", "The mean shape and its modes"),
    "Reconstruct": Module("backup-restore", "How well a model describes one shape"),
    "Evaluate": Module("chart-line", "Which method models the organ best"),
}


def panel_class(title: str) -> type[Panel]:
    return getattr(importlib.import_module(f"shapestudio.gui.panels.{title.lower()}"), f"{title}Panel")
