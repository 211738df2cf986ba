"""Measures a shape while it moves."""

from collections.abc import Mapping

from shapestudio.analysis.measurement.measuring import SLOW_KINDS
from shapestudio.core.arrays import Array, fingerprint
from shapestudio.geometry.measurement.definitions import Measurement
from shapestudio.geometry.measurement.features import Feature, Value
from shapestudio.geometry.measurement.protocol import MeasurementProtocol
from shapestudio.gui.app.jobs import Jobs
from shapestudio.gui.widgets.controls import Action

Features = dict[Measurement, Feature]


class LiveMeasurements:
    """Quick measurements are taken at once. Thicknesses and gaps follow on a worker, which then calls ``arrived``."""

    def __init__(self, jobs: Jobs, arrived: Action) -> None:
        self._jobs, self._arrived = jobs, arrived
        self._protocol = self._quick = self._slow = MeasurementProtocol()
        self._shape = ""
        self._found: Features = {}

    def of(
        self, protocol: MeasurementProtocol, points: Mapping[str, Array], placed: Mapping[str, Array] = {}
    ) -> Features:
        """As ``protocol.features``. Until a slow one arrives, it has its last number, and nothing to draw."""
        if protocol is not self._protocol:
            self.stop()
            slow = {each.name for each in protocol.definitions if each.kind in SLOW_KINDS}
            self._protocol, self._shape, self._found = protocol, "", {}
            self._quick, self._slow = protocol.only(protocol.names - slow), protocol.only(slow)
        found = self._quick.features(points, placed)
        if not self._slow.definitions:
            return found
        shape, slow_ones = fingerprint(*points.values()), self._slow
        if shape == self._shape:
            return found | self._found
        if not self._jobs.running(self):
            self._jobs.start(self, "", lambda _: slow_ones.features(points), lambda own: self._keep(shape, own))
        last = {each: own for each, own in self._found.items() if slow_ones.structures_of(each) <= points.keys()}
        return found | {each: Value(own.number) for each, own in last.items() if isinstance(own, Value)}

    def stop(self) -> None:
        """``arrived`` is not called again until the next ``of``."""
        self._jobs.drop(self)

    def _keep(self, shape: str, found: Features) -> None:
        self._shape, self._found = shape, found
        self._arrived()


def numbers_of(features: Features) -> dict[str, float]:
    """The measured values among some features, by name."""
    return {each.name: found.number for each, found in features.items() if isinstance(found, Value)}
