"""Time and accuracy of the surfaces made from real label maps, and the time to load many small meshes.

    python benchmarks/surfaces.py [chaos] [kits19] [acdc] [hippocampus] [meshes]

The cohorts are looked for in SHAPESTUDIO_DATA (default ../shared/data).
"""

import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from shapestudio.formats.meshes.writers import ply_bytes
from shapestudio.formats.volumes.files import read_label_map
from shapestudio.geometry.topology import volume
from shapestudio.samples.organs import synthetic_organs
from shapestudio.study.loading.inputs import load_shapes
from shapestudio.study.loading.labels import LabelChoice

COHORTS = {
    "chaos": ("chaos/labels", ["1", "2", "3", "4"]),
    "kits19": ("kits19/cases", ["1"]),
    "acdc": ("acdc/ed", ["1", "2+3", "3"]),
    "hippocampus": ("hippocampus/labels", ["1+2"]),
}
MESH_COUNT = 2000


def label_maps(name: str) -> str:
    folder, labels = COHORTS[name]
    path = Path(os.environ.get("SHAPESTUDIO_DATA", Path(__file__).parents[2] / "shared" / "data"), folder)
    if not path.is_dir():
        return f"skipped: {path} is absent"
    start = time.process_time()
    shapes = load_shapes([path], {label: label for label in labels}).shapes
    seconds = time.process_time() - start
    errors = []
    for source in {shape.source for shape in shapes}:
        label_map = read_label_map(source)
        for shape in (shape for shape in shapes if shape.source == source):
            mask = label_map.mask(LabelChoice(shape.structure).among(label_map.segments)[0])
            errors.append(abs(volume(shape.surface) / (np.count_nonzero(mask.values) * mask.voxel_volume) - 1))
    return (
        f"{len(shapes)} surfaces in {seconds:.1f} CPU s, "
        f"median {np.median([len(shape.surface.faces) for shape in shapes]):,.0f} triangles, "
        f"volume off by {np.median(errors):.2%} (median) and {max(errors):.2%} (worst)"
    )


def small_meshes() -> str:
    cohort = synthetic_organs(subjects=1, subdivisions=2)["liver"]
    content = ply_bytes(cohort.surface(cohort.subjects[0]))
    with TemporaryDirectory() as folder:
        for number in range(MESH_COUNT):
            Path(folder, f"{number}.ply").write_bytes(content)
        start, cpu_start = time.perf_counter(), time.process_time()
        count = len(load_shapes([folder]).shapes)
        return f"{count} in {time.perf_counter() - start:.1f} s, {time.process_time() - cpu_start:.1f} CPU s here"


if __name__ == "__main__":
    for case in sys.argv[1:] or [*COHORTS, "meshes"]:
        print(f"{case}: {small_meshes() if case == 'meshes' else label_maps(case)}", flush=True)
