"""What a study's results give to its other steps: covariates, responses, and cohorts derived from a structure."""

from dataclasses import dataclass, replace
from pathlib import Path

from shapestudio.analysis.statistics.response import Response
from shapestudio.core.covariates import Covariates
from shapestudio.core.covariates.computed import ComputedColumn, with_columns
from shapestudio.core.shapes import Cohort
from shapestudio.study.results.registry import result_kinds
from shapestudio.study.shapes import Shape
from shapestudio.study.state import Study
from shapestudio.study.status import CohortStatus, cohort_status_of


@dataclass(frozen=True, eq=False)
class Offers:
    """All that the current results of a study offer.

    Attributes
    ----------
    covariates : Covariates or None
        The study's table with the computed columns; None if there is neither.
    responses : dict of (str, str) to Response
        By structure and name.
    inputs : dict of str to tuple
        For the name of each column and response, what it was computed from.
    """

    covariates: Covariates | None
    responses: dict[tuple[str, str], Response]
    inputs: dict[str, tuple[object, ...]]

    def responses_of(self, structure: str) -> dict[str, Response]:
        """Those on one structure, by name."""
        return {name: response for (own, name), response in self.responses.items() if own == structure}


def offers_of(study: Study, status: CohortStatus | None = None) -> Offers:
    """Gather the measurements, scores, clusters and surface values of a study's current results.

    Parameters
    ----------
    study : Study
    status : CohortStatus, optional
        The study's cohorts, if they are at hand.

    Returns
    -------
    Offers
    """
    status = status or cohort_status_of(study)
    columns, responses = [], {}
    inputs: dict[str, tuple[object, ...]] = {}
    for kind in result_kinds():
        for result in kind.current(study, status) if kind.offers else ():
            assert kind.offers
            made_from = study.results[kind.key(result.task.scope)].inputs
            for offer in kind.offers(result):
                inputs[offer.name] = (*inputs.get(offer.name, ()), made_from)
                if isinstance(offer, ComputedColumn):
                    columns.append(offer)
                else:
                    responses[offer.cohort.structure, offer.name] = offer
    return Offers(with_columns(study.covariates, *columns) if columns else study.covariates, responses, inputs)


def with_derived(study: Study, cohort: Cohort, name: str) -> Study:
    """The study with a further structure that every step can use, such as the size-corrected shapes of another.

    Parameters
    ----------
    study : Study
    cohort : Cohort
        In correspondence. A subject that the study does not have yet is added.
    name : str
        Such as "femur corrected for size". A structure of that name is replaced.

    Returns
    -------
    Study
    """
    sources = {shape.subject: shape.source for shape in study.shapes}
    sources |= {shape.subject: shape.source for shape in study.shapes if shape.structure == cohort.structure}
    # A shape that stands for a person's two sides is named after the person.
    sources = {each.person: sources[each.id] for each in study.identities} | sources
    shapes = [
        Shape(
            each.id,
            name,
            cohort.surface(each.id),
            sources.get(each.id, Path(each.id)),
            identity=each,
            point_labels=cohort.point_labels,
        )
        for each in cohort.identities
    ]
    study = study.without_structure(name)
    left_out = (*study.left_out, *(replace(each, structure=name) for each in cohort.left_out))
    return replace(study, left_out=left_out).with_shapes([*study.shapes, *shapes])
