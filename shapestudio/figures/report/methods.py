"""The report's methods text: what was done, with which settings and versions, and whom to cite."""

import platform
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version

from shapestudio.analysis.evaluation.model_quality import SPECIFICITY_SAMPLES, ModelQuality
from shapestudio.core.subject import head_count
from shapestudio.core.words import counted, listed
from shapestudio.figures.report.blocks import Chapter, Paragraph, Section, cite
from shapestudio.study.steps.report import METHODS, StructureResults

_WORKS = {
    "gower": "Gower JC. Generalized Procrustes analysis. Psychometrika 1975; 40: 33–51.",
    "cootes": "Cootes TF, Taylor CJ, Cooper DH, Graham J. Active shape models: their training and application. "
    "Computer Vision and Image Understanding 1995; 61: 38–59.",
    "chen": "Chen JH, Shapiro LG. PCA vs. tensor-based dimension reduction methods: an empirical comparison on active "
    "shape models of organs. IEEE Engineering in Medicine and Biology Conference, 2009.",
    "holm": "Holm S. A simple sequentially rejective multiple test procedure. Scandinavian Journal of Statistics "
    "1979; 6: 65–70.",
    "styner": "Styner MA, Rajamani KT, Nolte LP, et al. Evaluation of 3D correspondence methods for model building. "
    "Information Processing in Medical Imaging, 2003.",
}
ALIGNED = {
    "rigid": "aligned by rigid generalised Procrustes analysis, which keeps their size",
    "similarity": "aligned and scaled to one size by generalised Procrustes analysis",
    "none": "left in their own frames, with no alignment",
}


def methods_paragraphs(structures: Sequence[StructureResults], registered: bool) -> list[Paragraph]:
    """On the software, the models and their comparison. Structures that were treated alike share their sentences."""
    libraries = listed(f"{name} {version(name)}" for name in ("NumPy", "SciPy", "Matplotlib"))
    software = (
        f"Shapes were analysed with ShapeStudio {version('shapestudio')} "
        f"(Python {platform.python_version()}, {libraries})."
    )
    models = _model_sentences(structures, registered) if structures else ()
    qualities = [found.quality for found in structures if found.quality]
    return [paragraph(sentences) for sentences in ([software, *models], _comparison_sentences(qualities)) if sentences]


def methods_chapter(*sentences: str) -> Chapter:
    """A paragraph to add to the report's methods."""
    return Chapter(METHODS, [Section("", [paragraph(sentences)])])


def paragraph(sentences: Iterable[str]) -> Paragraph:
    """The sentences, each said once."""
    return Paragraph(" ".join(dict.fromkeys(sentences)))


def _model_sentences(structures: Sequence[StructureResults], registered: bool) -> Iterator[str]:
    sizes = (
        f"{found.cohort.structure} ({head_count(found.cohort.identities)}, {found.cohort.points.shape[1]:,} points)"
        for found in structures
    )
    origin = "made by deforming one template onto every subject" if registered else "taken as given in the files"
    yield f"The study covered {listed(sizes, most=100)}. The correspondence of the points was {origin}."
    for model in (found.model for found in structures):
        source = f" {cite(_WORKS['gower'])}" if model.alignment != "none" else ""
        yield f"For the models, the shapes were {ALIGNED[model.alignment]}{source}."
    by_settings: dict[str, list[str]] = {}
    for model in (found.model for found in structures):
        label = model.method.label if model.centred else f"uncentred {model.method.label}"
        settings = f"{label} with {counted(model.components, 'component')}"
        by_settings.setdefault(settings, []).append(model.structure)
    for settings, names in by_settings.items():
        source = cite(_WORKS["cootes"])
        yield f"A point distribution model {source} of {listed(names, most=100)} was fitted by {settings}."


def _comparison_sentences(qualities: Sequence[ModelQuality]) -> list[str]:
    by_design: dict[tuple[str, str, int], list[str]] = {}
    for evaluation in (each.evaluation for each in qualities):
        errors = evaluation.errors.values()
        methods, most = listed((each.method.label for each in errors), most=20), max(each.counts[-1] for each in errors)
        by_design.setdefault((evaluation.scheme, methods, most), []).append(evaluation.structure)
    sentences = [
        f"{f'{scheme} reconstruction' if scheme.startswith('Leave') else f'Reconstruction in {scheme}'} "
        f"{cite(_WORKS['chen'])} of {listed(names, most=100)} was run for {methods} "
        f"with up to {counted(most, 'component')}."
        for (scheme, methods, most), names in by_design.items()
    ]
    if not sentences:
        return []
    sentences.append(
        "Each fold had its own alignment, mean and basis; the correspondence was that of the whole cohort."
    )
    if any(each.evaluation.people for each in qualities):
        sentences.append("The shapes of one person shared a fold, and their errors were averaged.")
    if any(len(each.evaluation.errors) > 1 for each in qualities):
        sentences.append(
            f"The methods' errors were compared by paired t-tests with Holm's correction {cite(_WORKS['holm'])}."
        )
    sentences.append(
        f"Compactness, generalisation and specificity {cite(_WORKS['styner'])} were measured, "
        f"the last from {SPECIFICITY_SAMPLES} random shapes."
    )
    return sentences
