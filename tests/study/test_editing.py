from dataclasses import replace

from shapestudio.correspondence.cohort import Correspondence
from shapestudio.study.checks import Check, Finding
from shapestudio.study.corresponding import Corresponded
from shapestudio.study.editing import renamed
from shapestudio.study.remedies import Remedy
from shapestudio.study.sample_studies import study_of
from shapestudio.study.settings import Pairing
from shapestudio.study.shapes import Doubt


def test_remedies_and_the_coupled_structures_follow_a_new_name(organs):
    study = study_of(organs)
    remedy = Remedy("mirror", "synthetic_01", ("spleen",))
    check = Check((Finding("synthetic_01", "spleen", Doubt("wrong side", ""), remedy),))
    made = Corresponded(Correspondence(organs, {}, {}, {}, {}), study.shapes, check)
    study = replace(study, corresponded=made, pairing=Pairing("spleen", ("kidney",)))

    after = renamed(study, {"synthetic_01": "first"}, {"spleen": "lien", "kidney": "ren"})
    assert after.corresponded.check.findings[0].remedy == Remedy("mirror", "first", ("lien",))
    assert after.pairing.among(after.structures) == Pairing("lien", ("ren",))
