import os
from pathlib import Path

import pytest
from hypothesis import settings

from shapestudio.cli.main import main
from shapestudio.samples.organs import synthetic_organs
from shapestudio.study.export.results import write_meshes

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real cohorts."""
    folder = Path(os.environ.get("SHAPESTUDIO_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the real cohorts are absent; SHAPESTUDIO_DATA names their folder")
    return folder


@pytest.fixture(scope="session")
def organs():
    """Synthetic liver, kidney and spleen cohorts: 10 subjects of 162 points."""
    return synthetic_organs(subjects=10, subdivisions=2)


@pytest.fixture(scope="session")
def livers(organs):
    return organs["liver"]


@pytest.fixture
def write_cohort(tmp_path):
    def write(cohort, folder=None, mesh_format="ply"):
        folder = folder or tmp_path / cohort.structure
        write_meshes(folder, {name: cohort.surface(name) for name in cohort.subjects}, mesh_format)
        return folder

    return write


@pytest.fixture
def command(capsys):
    """Runs the command line in this process, and gives its status, output and error output."""

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return (status, *capsys.readouterr())

    return run
