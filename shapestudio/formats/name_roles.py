"""What a set of names says about itself: whether it lists subjects or structures."""

import re
from collections.abc import Collection
from enum import IntEnum
from statistics import median_low

_ANATOMY_WORDS = """
    acetabulum adrenal amygdala aorta artery atrium autochthon bladder bone bowel brain brainstem bronchus calcaneus
    cartilage caudate cerebellum clavicle clavicula cochlea colon cord cortex cranium cyst disc duodenum endo
    endocardium epi epicardium esophagus eye femur fibula gallbladder gland gluteus heart hip hippocampus humerus
    iliopsoas ilium kidney lesion liver lobe lung lv mandible maxilla meniscus muscle myo myocardium nerve oesophagus
    ovary pallidum pancreas parotid patella pelvis prostate putamen radius rectum rib rv sacrum scapula skull spine
    spleen sternum stomach talus thalamus thyroid tibia trachea tumor tumour ulna uterus vein vena ventricle vertebra
    vertebrae vessel
"""
# Sides, phases and kinds of file. They name a folder of subjects, and never a subject.
_VARIANT_WORDS = """
    left right ed es diastole systole pre post ct mr mri image img imaging scan label mask gt seg segmentation mesh
    surface shape landmark
"""
_SUBJECT_WORDS = """
    case patient pat pt p subject subj sub s id specimen participant volunteer individual animal mouse rat donor
"""
# With a number, these count the parts of one subject.
_PART_WORDS = """
    label segment seg structure part region roi class frame phase visit session ses time timepoint level tooth rib
    vertebra vertebrae disc lobe lesion metacarpal metatarsal phalanx digit
"""
_ANATOMY, _VARIANTS, _SUBJECTS, _PARTS = (
    frozenset(words.split()) for words in (_ANATOMY_WORDS, _VARIANT_WORDS, _SUBJECT_WORDS, _PART_WORDS)
)
_SINGULAR = {word + ending: word for word in _ANATOMY | _VARIANTS for ending in ("s", "es")}
_VERTEBRAL_LEVEL = re.compile(r"(?<![A-Za-z])(C[1-7]|T1[0-3]|T[1-9]|L[1-6])(?![A-Za-z\d])")
_MAX_RIBS = 13
# Structures are seldom counted in hundreds.
_SERIAL_DIGITS = 3


class Role(IntEnum):
    """How strongly names suggest subjects (above zero) or structures (below)."""

    STRUCTURE = -3  # liver, vertebrae_L1, left, labels
    NUMBERED_PART = -1  # label_1, frame02
    UNKNOWN = 0  # alice
    NUMBERED = 1  # a7
    SERIAL = 2  # z009
    SUBJECT = 3  # case7, sub-01


def role_of(names: Collection[str]) -> Role:
    """Judge whether names are those of subjects or of structures, by the words in which they differ.

    Parameters
    ----------
    names : collection of str
        Distinct names of folders, or of files less their endings.

    Returns
    -------
    Role
        That of the typical name.
    """
    if are_different_anatomy(names):
        return Role.STRUCTURE
    words = [_words(name) for name in names]
    shared = set.intersection(*map(set, words)) if len(words) > 1 else set()
    return median_low(_role(own, shared) for own in words)


def are_different_anatomy(names: Collection[str]) -> bool:
    """Whether these name several organs or bones, as liver and spleen do, and liver_1 and liver_2 do not."""
    # C1 and T2 alone might be a control and a treated animal.
    has_lumbar = any(re.fullmatch(r"L[1-6]", name) for name in names)
    if has_lumbar and all(map(_VERTEBRAL_LEVEL.fullmatch, names)):
        return len(names) > 1
    named = list(filter(None, map(_anatomy, names)))
    # Half, since each may come as a left and a right.
    return 2 * len(named) > len(names) and len(set(named)) >= max(len(names) / 2, 2)


def is_generic(name: str) -> bool:
    """Whether a name, such as ``segmentations``, says only what kind of files a folder holds."""
    return all(word in _VARIANTS for word in _words(name))


def _words(name: str) -> list[str]:
    """Lower-case words and numbers. A plural of a known word is made singular."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    return [_SINGULAR.get(word, word) for word in re.findall(r"[^\W\d_]+|\d+", spaced)]


def _anatomy(name: str) -> tuple[str, ...]:
    """The anatomical words of a name, with a vertebra's level or a rib's number. Nothing if it has a serial number."""
    words = _words(name)
    anatomy = tuple(word for word in words if word in _ANATOMY)
    numbers = [word for word in words if word.isdecimal()]
    if not (anatomy and numbers):
        return anatomy
    if len(numbers) > 1:
        return ()
    if level := _VERTEBRAL_LEVEL.search(name.upper()):
        return (*anatomy, level[0]) if anatomy[0].startswith(("vertebra", "spine", "disc")) else ()
    is_rib = anatomy == ("rib",) and {"left", "right"} & set(words) and int(numbers[0]) <= _MAX_RIBS
    return (*anatomy, *numbers) if is_rib else ()


def _role(words: list[str], shared: Collection[str]) -> Role:
    own = [word for word in words if word not in shared]
    numbers = [word for word in own if word.isdecimal()]
    if not numbers:
        return Role.STRUCTURE if any(word in _ANATOMY or word in _VARIANTS for word in own) else Role.UNKNOWN
    if not _SUBJECTS.isdisjoint(words):
        return Role.SUBJECT
    if max(map(len, numbers)) >= _SERIAL_DIGITS:
        return Role.SERIAL
    is_level = len(words) > 2 and words[-2] in ("c", "t", "l")  # a vertebra in another language, as in Wirbel_L1
    return Role.NUMBERED_PART if is_level or not _PARTS.isdisjoint(words) else Role.NUMBERED
