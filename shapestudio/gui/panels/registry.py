"""The panels, in the order of a study. Each is imported and built when it is first opened."""

import importlib
from typing import NamedTuple

from shapestudio.gui.panels.base import Panel


class Module(NamedTuple):
    icon: str
    purpose: str
    starts_a_study: bool = False


MODULES = {
    "Data": Module("database-outline", "Subjects and structures"),
    "Correspond": Module("vector-triangle", "From raw surfaces to matching points"),
    "Model": Module("tune-variant", "The mean shape and its modes"),
    "Reconstruct": Module("backup-restore", "How well a model describes one shape"),
    "Complete": Module("puzzle-outline", "The whole shape from a fragment"),
    "Evaluate": Module("chart-line", "Which method models the organ best"),
    "Statistics": Module("sigma", "Group differences, regression and classification"),
    "Couple": Module("link-variant", "Predict hidden structures from a visible one"),
    "Segment": Module("view-grid-outline", "Fit a coupled model to a scan"),
    "Phases": Module("heart-pulse", "Shapes over time", starts_a_study=True),
}


def panel_class(title: str) -> type[Panel]:
    return getattr(importlib.import_module(f"shapestudio.gui.panels.{title.lower()}.panel"), f"{title}Panel")
