"""The controls that put one definition together."""

from collections.abc import Callable
from itertools import count

from PySide6.QtWidgets import QLabel

from shapestudio.core.errors import ShapeStudioError
from shapestudio.geometry.measurement.definitions import MYOCARDIAL_DENSITY, Measurement
from shapestudio.geometry.measurement.kinds import KINDS, Role
from shapestudio.geometry.measurement.protocol import MeasurementProtocol
from shapestudio.gui.widgets.controls import (
    Action,
    CollapsibleSection,
    Dropdown,
    Entry,
    Slider,
    Text,
    allow,
    button,
    row,
    sentence,
)

_TITLES = {
    "section-area": "Area of a cross-section",
    "girth": "Girth of a cross-section",
    "diameter": "Diameter of a fitted sphere",
    "mass": "Wall mass",
    "sphere": "Fitted sphere",
    "axis": "Axis of a tube",
}
_HOW_TO_GET = {
    "point": "place another landmark",
    "line": "build a line or an axis",
    "plane": "build a plane",
    "sphere": "build a fitted sphere",
    "surface": "paint a region",
    "structure": "open another structure",
}
_MOST_PARTS = 3


def free_name(stem: str, taken: set[str], numbered: bool = False) -> str:
    """The ``stem``, with the first number that makes it unlike the names that are ``taken``."""
    names = (f"{stem} {number}" if numbered or number > 1 else stem for number in count(1))
    return next(name for name in names if name not in taken)


class DefinitionForm:
    """``changed`` is called when the ``draft`` changes, and ``added`` with a finished definition."""

    def __init__(self, changed: Action, added: Callable[[Measurement], object]) -> None:
        # What the controls say, from when the user first touches them until it is added.
        self.draft: Measurement | None = None
        self._changed, self._added = changed, added
        self._protocol = MeasurementProtocol()
        self._touched = False
        titles = {name: _TITLES.get(name, name.replace("-", " ").capitalize()) for name in KINDS}
        kinds = {name: title if KINDS[name].unit else f"Build: {title.lower()}" for name, title in titles.items()}
        self.kind, self.form = Dropdown(self._choose_kind, kinds), Dropdown(self._touch)
        self.kind.setMaxVisibleItems(len(kinds))
        self.parts = [Dropdown(self._touch) for _ in range(_MOST_PARTS)]
        self._roles = [QLabel() for _ in self.parts]
        self.density = Slider(self._touch, 0.5, 2.5, 0.01, "{:.2f} g/mL")
        self.density.set(MYOCARDIAL_DENSITY)
        self.name = Entry("", lambda: None)
        self.name.returnPressed.connect(self._add)
        self.add = button("Add", self._add, primary=True)
        self.meaning = Text(lines=2)
        self.section = CollapsibleSection("New measurement").add(("Kind", self.kind), ("Of", self.form))
        for label, part in zip(self._roles, self.parts, strict=True):
            self.section.form.addRow(label, part)
        self.section.add(("Density", self.density), ("Name", row(self.name, self.add)), self.meaning)

    def offer(self, protocol: MeasurementProtocol) -> None:
        """Let the parts be chosen among what the protocol names."""
        self._protocol = protocol
        self.form.offer({form: ", ".join(form) for form in KINDS[self.kind.value].forms})
        roles, chosen = self.form.value, []
        for index, (label, part) in enumerate(zip(self._roles, self.parts, strict=True)):
            self.section.form.setRowVisible(part, index < len(roles))
            if index < len(roles):
                label.setText(roles[index].capitalize())
                names = self._candidates(roles[index])
                part.offer([name for name in names if name not in chosen])
                chosen.append(part.value)
        self.section.form.setRowVisible(self.density, self.kind.value == "mass")
        self.name.setPlaceholderText(free_name(self.kind.value.replace("-", " "), protocol.names))
        try:
            definition, why_not = self._definition(self.name.placeholderText()), ""
            words = protocol.adding(definition).phrase(definition)
        except ShapeStudioError as error:
            definition, words = None, (why_not := sentence(str(error)))
        self.draft = definition if self._touched else None
        self.meaning.say(sentence(words))
        allow(self.add, why_not)

    def _candidates(self, role: Role) -> list[str]:
        """What the user made comes before the structures."""
        return sorted(self._protocol.named(role), key=lambda name: name in self._protocol.means)

    def _definition(self, name: str) -> Measurement:
        for role, part in zip(self.form.value, self.parts, strict=False):
            if part.value is None:
                raise ShapeStudioError(f"this needs a {role}: {_HOW_TO_GET[role]} first")
        parts = tuple(part.value for part in self.parts[: len(self.form.value)])
        density = round(self.density.value, 2) if self.kind.value == "mass" else MYOCARDIAL_DENSITY
        return Measurement(name, self.kind.value, parts, density)

    def _choose_kind(self) -> None:
        """It starts from the first form that the names at hand can fill."""
        forms = list(KINDS[self.kind.value].forms)
        possible = (form for form in forms if all(len(self._protocol.named(each)) >= form.count(each) for each in form))
        self.form.offer({form: ", ".join(form) for form in forms})
        self.form.select(next(possible, forms[0]))
        self._touch()

    def _touch(self) -> None:
        self._touched = True
        self.offer(self._protocol)
        self._changed()

    def _add(self) -> None:
        if not self.add.isEnabled():
            return
        try:
            definition = self._definition(self.name.text().strip() or self.name.placeholderText())
            if definition.name in self._protocol.names:
                raise ShapeStudioError(f"the name {definition.name} is taken")
            self._protocol.adding(definition)
        except ShapeStudioError as error:
            self.meaning.say(sentence(str(error)))
            return
        self._touched, self.draft = False, None
        self.name.clear()
        self._added(definition)
