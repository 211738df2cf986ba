"""Synthetic inputs for the sweep, from a seed that no test or sample uses."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

import shapestudio as ss
from shapestudio.core.volume import Volume
from shapestudio.formats.tables.delimited import write_csv
from shapestudio.formats.volumes.files import write_mask
from shapestudio.geometry.polydata import to_polydata
from shapestudio.geometry.voxelise import grid_around, voxelise
from shapestudio.samples.hearts import synthetic_heart_scan, synthetic_hearts
from shapestudio.samples.phases import synthetic_beats
from shapestudio.study.export.results import write_meshes
from shapestudio.study.sample_studies import study_of

SEED = 70_207
_VOXEL_MM = 2.0


def write_inputs(folder: Path, subjects: int) -> None:
    cohorts, table = ss.synthetic_study(subjects + 1, seed=SEED)
    new, *names = cohorts["liver"].subjects
    livers = cohorts["liver"].select(names)
    _write_cohort(folder / "liver", livers)
    write_csv(
        folder / "table.csv", [c.name for c in table.columns], zip(*(c.texts for c in table.columns), strict=True)
    )
    for name in names:
        surface = livers.surface(name)
        grid = grid_around(np.r_[surface.points - 3 * _VOXEL_MM, surface.points + 3 * _VOXEL_MM], _VOXEL_MM)
        write_mask(folder / "labels" / f"{name}.nii.gz", voxelise(surface, grid))
    whole = to_polydata(cohorts["liver"].surface(new)).subdivide(1)
    whole.save(folder / "raw.ply")
    whole.clip("x", origin=np.quantile(whole.points, 0.7, axis=0)).triangulate().save(folder / "fragment.ply")
    ss.save_model(folder / "liver.ssm", ss.fit(livers))
    ss.save_project(folder / "liver.ssp", replace(study_of({"liver": livers}), covariates=table))

    hearts, scan = synthetic_hearts(subjects, 4, SEED), synthetic_heart_scan(SEED)
    for name, cohort in hearts.items():
        _write_cohort(folder / "hearts" / name, cohort)
    ss.save_coupled_model(folder / "hearts.scm", ss.couple(hearts, "lv", ["rv", "epi"]))
    ss.write_mesh(folder / "lv.ply", scan.truth["lv"])
    _write_image(folder / "scan.mha", scan.image)
    np.savetxt(folder / "clicks.txt", [scan.seed, scan.toward], delimiter=",")

    beats = synthetic_beats(subjects, 2, 4, SEED)
    for position, phase in enumerate(("ed", "es")):
        write_meshes(folder / phase, {name: beats.shape_at(name, position) for name in beats.subjects})


def _write_cohort(folder: Path, cohort: ss.Cohort) -> None:
    write_meshes(folder, {name: cohort.surface(name) for name in cohort.subjects})


def _write_image(path: Path, volume: Volume) -> None:
    image = sitk.GetImageFromArray(np.ascontiguousarray(volume.values.T))
    image.SetSpacing(volume.spacing.tolist())
    image.SetOrigin(volume.matrix[:3, 3].tolist())
    image.SetDirection((volume.matrix[:3, :3] / volume.spacing).ravel().tolist())
    sitk.WriteImage(image, path)
