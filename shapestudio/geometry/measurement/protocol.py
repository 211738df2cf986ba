"""A study's measurements on its mean shapes, as one value that a project or a model keeps."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from shapestudio.core.arrays import Array
from shapestudio.core.errors import NotCorrespondedError, ShapeStudioError
from shapestudio.core.shapes import Region, Surface
from shapestudio.core.words import folded, listed
from shapestudio.geometry.anatomy.anchors import Anchors, anchor
from shapestudio.geometry.anatomy.regions import RegionOutline
from shapestudio.geometry.measurement.definitions import Meaning, Measurement, form_of, roles_of, structures_needed
from shapestudio.geometry.measurement.features import Feature, Line, Patch, Plane, Point, Value
from shapestudio.geometry.measurement.kinds import KINDS, Role
from shapestudio.geometry.measurement.meshes import Mesh
from shapestudio.geometry.procrustes import best_pose


@dataclass(frozen=True, eq=False)
class MeasurementProtocol:
    """Measurements that are defined on the mean, and can be taken on any shape in its correspondence.

    It holds no subject's name or shape.

    Attributes
    ----------
    means : mapping of str to Surface
        Each structure's mean shape, all in one frame. Signed measurements are positive on it.
    landmarks : mapping of str to Anchors
        By structure.
    regions : mapping
        ``regions[structure][name]`` is a ``Region``.
    definitions : tuple of Measurement
        Each comes after those that it names.
    wholes : mapping of str to Surface
        For a mean that is a region of interest, the whole mean in the same frame.
    notes : tuple of str
        Sentences on landmarks or definitions that could not be used.
    """

    means: Mapping[str, Surface] = field(default_factory=dict)
    landmarks: Mapping[str, Anchors] = field(default_factory=dict)
    regions: Mapping[str, Mapping[str, Region]] = field(default_factory=dict)
    definitions: tuple[Measurement, ...] = ()
    wholes: Mapping[str, Surface] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "definitions", tuple(self.definitions))
        if strangers := {*self.landmarks, *self.regions} - set(self.means):
            raise ShapeStudioError(f"there is no structure named {listed(sorted(strangers), 'or')}")
        _ = self._names

    @property
    def units(self) -> dict[str, str]:
        """The unit of each measurement, by name and in order. Constructions are not among them."""
        return {each.name: each.unit for each in self.definitions if each.unit}

    @property
    def names(self) -> set[str]:
        """Those of all its structures, landmarks, regions and definitions."""
        return {*self._names, *self.units}

    def named(self, role: Role) -> list[str]:
        """The names that can serve as a point, a line, a plane, a sphere, a surface or a structure."""
        return [name for name, meanings in self._names.items() if len(meanings) == 1 and role in meanings[0].roles]

    def phrase(self, definition: Measurement) -> str:
        """What a definition is, in words, such as "the distance between A and B"."""
        form = form_of(definition, self._names)
        names = [
            f"the centre of {name}" if role == "point" and len(self._names[name][0].roles) > 1 else name
            for role, name in zip(form, definition.of, strict=True)
        ]
        density = f", at {definition.density:g} g/mL" if definition.kind == "mass" else ""
        return KINDS[definition.kind].forms[form].format(*names) + density

    def structures_of(self, definition: Measurement) -> frozenset[str]:
        """The structures that a subject needs for it."""
        return structures_needed(definition, self._names)

    def adding(self, *definitions: Measurement) -> "MeasurementProtocol":
        """With further definitions."""
        return replace(self, definitions=(*self.definitions, *definitions))

    def without(self, name: str) -> "MeasurementProtocol":
        """Less a definition or a region, and all that is built on it."""
        # A measurement may share its name with a structure or a landmark, and nothing is built on it.
        gone, kept = set() if name in self.units else {name}, []
        for each in self.definitions:
            if each.name != name and gone.isdisjoint(each.of):
                kept.append(each)
            elif not each.unit:
                gone.add(each.name)
        regions = {key: {n: region for n, region in own.items() if n not in gone} for key, own in self.regions.items()}
        return replace(self, regions=regions, definitions=tuple(kept))

    def with_landmarks(self, landmarks: Mapping[str, ArrayLike], structure: str | None = None) -> "MeasurementProtocol":
        """With further ``landmarks``, each a point (3,) on or near the mean of a ``structure``, or of the only one."""
        structure = self._one(structure)
        places = self.landmarks_on(structure) | {name: np.asarray(place, float) for name, place in landmarks.items()}
        return replace(self, landmarks={**self.landmarks, structure: anchor(places, self.means[structure])})

    def landmarks_on(self, structure: str) -> dict[str, Array]:
        """The landmarks (3,) on a structure's mean, by name."""
        own = self.landmarks.get(structure)
        return dict(zip(own.names, own.at(self.means[structure].points), strict=True)) if own else {}

    def with_region(self, name: str, inside: ArrayLike | Region, structure: str | None = None) -> "MeasurementProtocol":
        """With a named region of a ``structure``, or of the only one: its mean's points (M,) that are ``inside``."""
        structure = self._one(structure)
        if name in self._names and name not in self.regions.get(structure, {}):
            raise ShapeStudioError(f"the name {name} is used twice")
        mean = self.means[structure]
        region = inside if isinstance(inside, Region) else RegionOutline(mean, painted=np.asarray(inside)).region()
        return replace(self, regions={**self.regions, structure: {**self.regions.get(structure, {}), name: region}})

    def painted(
        self, name: str, centre: str | ArrayLike, radius: float, structure: str | None = None, keep: bool = True
    ) -> "MeasurementProtocol":
        """With a round patch added to a named region, which need not exist yet.

        Parameters
        ----------
        name : str
        centre : str or array (3,)
            A landmark, or a point of the mean.
        radius : float
            In mm, along the mean's surface.
        structure : str, optional
            Needed for a point, if there are several.
        keep : bool
            If false, the patch is taken out of the region.
        """
        if isinstance(centre, str):
            structure = next((key for key, own in self.landmarks.items() if centre in own.names), None)
            if structure is None:
                raise ShapeStudioError(f"{name}: there is no landmark named {centre}")
            centre = self.landmarks_on(structure)[centre]
        if not 0 < radius < np.inf:
            raise ShapeStudioError(f"the radius of {name} must be a positive number of mm")
        structure = self._one(structure)
        outline = RegionOutline(self.means[structure], painted=self.inside(name, structure))
        return self.with_region(name, outline.paint(np.asarray(centre, float), radius, keep).region(), structure)

    def inside(self, name: str, structure: str) -> Array:
        """(M,) which of a structure's points a region holds; none if there is no such region."""
        inside = np.zeros(len(self.means[structure].points), bool)
        if region := self.regions.get(structure, {}).get(name):
            inside[region.corners[region.weights == 1]] = True
        return inside

    def renamed(self, structures: Mapping[str, str]) -> "MeasurementProtocol":
        """After structures have been renamed, from each key to its value."""

        def new(name: str) -> str:
            return structures.get(name, name) if name in self.means else name

        return MeasurementProtocol(
            {new(name): mean for name, mean in self.means.items()},
            {new(name): own for name, own in self.landmarks.items()},
            {new(name): own for name, own in self.regions.items()},
            tuple(replace(each, of=tuple(map(new, each.of))) for each in self.definitions),
            {new(name): whole for name, whole in self.wholes.items()},
        )

    def _one(self, structure: str | None) -> str:
        if structure is None and len(self.means) == 1:
            return next(iter(self.means))
        if structure is None or structure not in self.means:
            raise ShapeStudioError(f"choose {listed(self.means, 'or', most=20)} as the structure")
        return structure

    def only(self, names: Collection[str]) -> "MeasurementProtocol":
        """With just these measurements, and the constructions that they need."""
        needed: set[str] = set()
        kept: list[Measurement] = []
        for each in reversed(self.definitions):
            if each.name in names or (not each.unit and each.name in needed):
                kept.insert(0, each)
                needed |= set(each.of)
        return replace(self, definitions=tuple(kept))

    def within(self, shapes: Mapping[str, Surface], together: bool = True) -> "MeasurementProtocol":
        """What can be measured on some structures alone, such as those of a model.

        Parameters
        ----------
        shapes : mapping of str to Surface
            By structure. One that is meshed otherwise than the protocol's mean counts as absent.
        together : bool
            Whether they lie as they do in a subject. If not, nothing is measured from one to another.
        """
        same = {name for name, shape in shapes.items() if self.fits(name, shape)}
        needs = {each: self.structures_of(each) for each in self.definitions}
        return MeasurementProtocol(
            {name: mean for name, mean in self.means.items() if name in same},
            {name: own for name, own in self.landmarks.items() if name in same},
            {name: own for name, own in self.regions.items() if name in same},
            tuple(each for each, own in needs.items() if own <= same and (together or len(own) == 1)),
            {name: whole for name, whole in self.wholes.items() if name in same},
        )

    def fits(self, structure: str, shape: Surface) -> bool:
        """Whether a shape has the points and triangles of that structure's mean."""
        mean = self.means.get(structure)
        return mean is not None and mean.points.shape == shape.points.shape and np.array_equal(mean.faces, shape.faces)

    def evaluate(self, points: Mapping[str, Array]) -> dict[str, Array]:
        """Take every measurement on N subjects.

        Parameters
        ----------
        points : mapping of str to array (N, M, 3)
            By structure, in mm. A subject's structures share a frame, which may be any.

        Returns
        -------
        dict of str to array (N,)
            In ``units``. NaN where a structure is absent, or the measurement does not exist on a subject.
        """
        subjects = [dict(zip(points, own, strict=True)) for own in zip(*points.values(), strict=True)]
        rows = [self.values(subject) for subject in subjects]
        return {name: np.array([row[name] for row in rows], float) for name in self.units}

    def values(self, points: Mapping[str, Array], placed: Mapping[str, Array] = {}) -> dict[str, float]:
        """``evaluate`` for one subject, whose ``points`` are (M, 3) for each structure.

        ``placed`` holds landmarks (3,) whose places on this subject are known, by name.
        """
        features = self.features(points, placed)
        numbers = {each.name: found.number for each, found in features.items() if isinstance(found, Value)}
        return {name: float(numbers.get(name, np.nan)) for name in self.units}

    def features(self, points: Mapping[str, Array], placed: Mapping[str, Array] = {}) -> dict[Measurement, Feature]:
        """Every definition that exists on one subject, with where it lies."""
        return self._features(points, self._on_mean, placed)

    @cached_property
    def _on_mean(self) -> dict[Measurement, Feature]:
        """What directions and signs are copied from. Only what has a line or a plane in it has any."""
        oriented = {"line", "plane"}
        wanted = [each.name for each in self.definitions if oriented & {*form_of(each, self._names), *roles_of(each)}]
        return self.only(wanted)._features({name: mean.points for name, mean in self.means.items()}, {})

    def _features(
        self, points: Mapping[str, Array], on_mean: Mapping[Measurement, Feature], placed: Mapping[str, Array] = {}
    ) -> dict[Measurement, Feature]:
        known = self._sources(points, placed)
        found: dict[Measurement, Feature] = {}
        for each in self.definitions:
            if not all(name in known for name in each.of):
                continue
            given = [known[name] for name in each.of]
            feature = KINDS[each.kind].compute(*self._acute(each, given))
            if isinstance(feature, Value):
                found[each] = _finished(each, feature, on_mean.get(each))
            elif isinstance(feature, Patch) or not np.isfinite([feature.position, _direction_of(feature)]).all():
                continue
            else:
                found[each] = known[each.name] = self._pointing(each, feature, given[0], on_mean.get(each))
        return found

    def _acute(self, definition: Measurement, given: list[Feature]) -> list[Feature]:
        """A plane has no front, so the angle between two is the one that is acute on the mean."""
        first, second = given[0], given[-1]
        if not (isinstance(first, Plane) and isinstance(second, Plane)):
            return given
        normals = self._plane_normals
        obtuse = normals.get(definition.of[0], np.zeros(3)) @ normals.get(definition.of[1], np.zeros(3)) < 0
        return [first, replace(second, direction=-second.direction)] if obtuse else given

    @cached_property
    def _plane_normals(self) -> dict[str, Array]:
        planes = self.only(self.named("plane"))._features({name: own.points for name, own in self.means.items()}, {})
        return {each.name: found.direction for each, found in planes.items() if isinstance(found, Plane)}

    def _pointing(self, definition: Measurement, feature: Feature, source: Feature, on_mean: Feature | None) -> Feature:
        """A fitted axis or plane points the same way on every subject as on the mean."""
        fitted = form_of(definition, self._names)[0] == "surface"
        if not (fitted and isinstance(feature, Line | Plane) and isinstance(source, Patch)):
            return feature
        if not isinstance(on_mean, Line | Plane):
            return feature
        turn = best_pose(self._meshes[definition.of[0]].points, source.mesh.points).rotation
        return (
            feature
            if feature.direction @ turn @ on_mean.direction >= 0
            else replace(feature, direction=-feature.direction)
        )

    def _sources(self, points: Mapping[str, Array], placed: Mapping[str, Array]) -> dict[str, Feature]:
        """The structures, regions and landmarks that definitions name."""
        used = {name for each in self.definitions for name in each.of}
        known: dict[str, Feature] = {}
        for structure in points.keys() & self.means.keys():
            own = points[structure]
            if own.shape != self.means[structure].points.shape:
                raise NotCorrespondedError(f"the measurements of {structure} are defined on another mesh")
            whole = self._wholes[structure].at(own)
            known[structure] = Patch(whole, whole)
            for name, region in self.regions.get(structure, {}).items():
                if name in used:
                    known[name] = Patch(self._meshes[name].at(region.points_of(own)), whole, region)
            if (anchors := self.landmarks.get(structure)) and used.intersection(anchors.names):
                places = zip(anchors.names, anchors.at(own), strict=True)
                known |= {name: Point(placed.get(name, place)) for name, place in places if name in used}
        return known

    @cached_property
    def _wholes(self) -> dict[str, Mesh]:
        return {name: Mesh.of(mean) for name, mean in self.means.items()}

    @cached_property
    def _meshes(self) -> dict[str, Mesh]:
        """The structures and the regions, on the mean."""
        return self._wholes | {
            name: Mesh.of(region.of(self.means[structure]))
            for structure, own in self.regions.items()
            for name, region in own.items()
        }

    @cached_property
    def _names(self) -> dict[str, list[Meaning]]:
        """What each name stands for. Making it checks the definitions."""
        names: dict[str, list[Meaning]] = {}

        def add(own: Iterable[str], roles: tuple[Role, ...], structures: Iterable[str]) -> None:
            for name in own:
                names.setdefault(name, []).append(Meaning(roles, frozenset(structures)))

        for structure, anchors in self.landmarks.items():
            add(anchors.names, ("point",), [structure])
        for structure, mean in self.means.items():
            surface: tuple[Role, ...] = ("surface",) if len(mean.faces) else ()
            add(self.regions.get(structure, ()), (*surface, "point"), [structure])
            add([structure], ("structure", "surface", "point") if surface else ("point",), [structure])
        taken = set()
        for each in self.definitions:
            if folded(each.name) in taken or (not each.unit and each.name in names):
                raise ShapeStudioError(f"the name {each.name} is used twice")
            taken.add(folded(each.name))
            form_of(each, names)
            if not each.unit:
                add([each.name], roles_of(each), structures_needed(each, names))
        return names


def _direction_of(feature: Point | Line | Plane) -> Array:
    return feature.position if isinstance(feature, Point) else feature.direction


def _finished(definition: Measurement, value: Value, on_mean: Feature | None) -> Value:
    """In its unit, and with the sign that makes it positive on the mean."""
    if definition.kind == "mass":
        return replace(value, number=value.number * definition.density / 1000)
    return replace(value, number=-value.number) if isinstance(on_mean, Value) and on_mean.number < 0 else value


def with_sizes(protocol: MeasurementProtocol) -> MeasurementProtocol:
    """With each surface's volume and area first, unless a measurement has their name.

    They are ``volume_mm3`` and ``area_mm2``, after the structure's name and an underscore if there are several.
    """
    taken = {folded(each.name) for each in protocol.definitions}
    sizes = (
        Measurement(f"{structure}_{name}" if len(protocol.means) > 1 else name, kind, (structure,))
        for structure in protocol.named("structure")
        for kind, name in (("volume", "volume_mm3"), ("area", "area_mm2"))
    )
    return replace(
        protocol, definitions=(*(each for each in sizes if folded(each.name) not in taken), *protocol.definitions)
    )


# The classes of a protocol, by their tags in files.
PROTOCOL_CLASSES: dict[str, type] = {
    "MeasurementProtocol": MeasurementProtocol,
    "Measurement": Measurement,
    "Anchors": Anchors,
    "Region": Region,
    "Surface": Surface,
}
