from dataclasses import replace

from shapestudio.correspondence.cohort import Correspondence
from shapestudio.study.editing import renamed
from shapestudio.study.quality.checks import Finding, QualityCheck
from shapestudio.study.quality.fixes import Fix
from shapestudio.study.sample_studies import study_of
from shapestudio.study.settings import CouplingSettings
from shapestudio.study.shapes import QualityIssue
from shapestudio.study.steps.correspondence import CorrespondenceResult


def test_remedies_and_the_coupled_structures_follow_a_new_name(organs):
    study = study_of(organs)
    fix = Fix("mirror", "synthetic_01", ("spleen",))
    check = QualityCheck((Finding("synthetic_01", "spleen", QualityIssue("wrong side", ""), fix),))
    made = CorrespondenceResult(Correspondence(organs, {}, {}, {}, {}), study.shapes, check)
    study = replace(study, corresponded=made, pairing=CouplingSettings("spleen", ("kidney",)))

    after = renamed(study, {"synthetic_01": "first"}, {"spleen": "lien", "kidney": "ren"})
    assert after.corresponded.check.findings[0].fix == Fix("mirror", "first", ("lien",))
    assert after.pairing.among(after.structures) == CouplingSettings("lien", ("ren",))
