"""The controls for a study's model settings."""

from dataclasses import replace

from shapestudio.gui.app.session import Session
from shapestudio.gui.widgets.controls import Dropdown, Number, Tick, allow
from shapestudio.models.fit import most_components
from shapestudio.models.registry import METHODS

_ALIGNMENTS = {"rigid": "Rigid (keeps size)", "similarity": "Similarity (removes size)", "none": "None"}
# The top of the controls for a number of components.
MAX_COMPONENTS = 200
FROM_FILE = "A model file keeps the settings that it was fitted with"


class SettingsForm:
    """A panel places whichever of these controls it needs."""

    def __init__(self, session: Session) -> None:
        self._session = session
        labels = {name: method.label for name, method in METHODS.items()}
        self.method = Dropdown(lambda: self._set("method", self.method.value), labels)
        self.components = Number(lambda: self._set("components", self.components.value()), 1, 1, 1)
        self.alignment = Dropdown(lambda: self._set("alignment", self.alignment.value), _ALIGNMENTS)
        self.uncentred = Tick(
            "Uncentred PARAFAC and Tucker", lambda: self._set("centred", not self.uncentred.isChecked())
        )
        self.uncentred.setToolTip("Subtract no mean, as the equations of Chen and Shapiro are printed")

    def refresh(self) -> None:
        """Show the study's settings, or those of the current model file."""
        session = self._session
        settings, cohort, opened = session.study.settings, session.cohort, session.study.models.get(session.structure)
        self.method.select(opened.method_name if opened else settings.method)
        self.alignment.select(opened.alignment if opened else settings.alignment)
        self.uncentred.set(not (opened or settings).centred)
        count = (opened or settings).components
        self.components.set(count, max(1, most_components(cohort, settings.method)) if cohort else count)
        for control in (self.method, self.components, self.alignment, self.uncentred):
            allow(control, FROM_FILE if opened else "")

    def _set(self, name: str, value: object) -> None:
        settings = replace(self._session.study.settings, **{name: value})  # type: ignore[arg-type]
        before = self._session.study.settings
        if name == "method" and before.components == METHODS[before.method].usual_components:
            settings = settings.with_components(METHODS[settings.method].usual_components)
        self._session.change(f"change of {name}", settings=settings)
