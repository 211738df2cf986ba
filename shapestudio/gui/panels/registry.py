"""The steps of a study, in their groups. A step's panel is imported and built when it is first opened."""

import importlib
from typing import NamedTuple

from shapestudio.gui.panels.base import Panel

# The path through a study, as the toolbar shows it: each group's title and Material Design icon.
GROUPS = {
    "Data": "database-outline",
    "Correspond": "vector-triangle",
    "Model": "tune-variant",
    "Analyse": "sigma",
    "Apply": "account-arrow-right-outline",
}


class Step(NamedTuple):
    """``group`` is one of ``GROUPS``. A step that ``starts_a_study`` can be opened before there is one."""

    group: str
    purpose: str
    starts_a_study: bool = False


# The step "Name" is the class NamePanel in name/panel.py. A group opens on the first of its steps.
STEPS = {
    "Data": Step("Data", "Look at the subjects and structures, and choose which to include"),
    "Correspond": Step("Correspond", "Check the shapes, and give them matching points"),
    "Region": Step("Correspond", "Choose the part to model, and which way is up"),
    "Landmarks": Step("Correspond", "Place landmarks once, and get every subject's"),
    "Points": Step("Correspond", "For landmark data: join points by lines, and see which were estimated"),
    "Model": Step("Model", "The mean shape, and the modes in which the subjects vary"),
    "Evaluate": Step("Model", "Which method models the organ best, and which subjects are outliers"),
    "Couple": Step("Model", "Predict hidden structures from a visible one"),
    "Phases": Step("Model", "Model shapes over time", starts_a_study=True),
    "Statistics": Step("Analyse", "Group differences, regression and classification"),
    "Measure": Step("Analyse", "Define lengths, angles and volumes once, and get every subject's"),
    "Surface": Step("Analyse", "Thickness, curvature and other values on the surface"),
    "Asymmetry": Step("Analyse", "How the left differs from the right"),
    "Cluster": Step("Analyse", "Whether the subjects fall into kinds of shape"),
    "Reconstruct": Step("Apply", "How well the model describes one shape"),
    "Score": Step("Apply", "How unusual a patient's shape is, and where"),
    "Sample": Step("Apply", "Make a virtual cohort"),
    "Complete": Step("Apply", "Estimate the whole shape from a fragment"),
    "Segment": Step("Apply", "Find the structures in scans"),
}


def steps_of(group: str) -> list[str]:
    """The titles of a group's steps, in order."""
    return [title for title, step in STEPS.items() if step.group == group]


def panel_class(title: str) -> type[Panel]:
    """Import the panel of the step with this title."""
    return getattr(importlib.import_module(f"{__package__}.{title.lower()}.panel"), f"{title}Panel")
