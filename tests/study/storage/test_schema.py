"""Holds the stored classes to the projects that users have saved.

``schema_v<N>.json`` has each tag's fields as version N stores them. After raising the version, write the new file with
``python -m tests.study.storage.test_schema``. An older file is never changed.
"""

import json
from dataclasses import MISSING, fields, make_dataclass
from pathlib import Path
from unittest.mock import MagicMock

import pytest

from shapestudio.formats.archives.records import renamed_fields
from shapestudio.study.storage.stored_kinds import MIGRATIONS, STORED_KINDS, VERSION

HERE = Path(__file__).parent
# Stands for any field's value. It is false and has no items, so a migration finds nothing to convert in it.
EMPTY = MagicMock(**{"__bool__.return_value": False})


def unreadable(schema, kinds, migrations):
    """What keeps records with these fields from being built today."""
    faults = []
    for tag, names in schema.items():
        if tag not in kinds:
            faults.append(f"the tag {tag} is gone")
            continue
        values = dict.fromkeys(names, EMPTY)
        for step in migrations:
            values = step.get(tag, dict)(values)
        today = {field.name: field for field in fields(kinds[tag]) if field.init}
        faults += [f"{tag}.{name} is gone, and needs a migration" for name in values if name not in today]
        faults += [
            f"{tag}.{name} is new, and needs a default"
            for name, field in today.items()
            if name not in values and field.default is MISSING and field.default_factory is MISSING
        ]
    return faults


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_what_each_version_stored_can_still_be_built(version):
    schema = json.loads((HERE / f"schema_v{version}.json").read_bytes())
    due = [step for target, step in sorted(MIGRATIONS.items()) if target > version]
    assert unreadable(schema, STORED_KINDS, due) == []


def test_a_rename_needs_a_migration_and_a_new_field_a_default():
    def faults(*today, migration=dict):
        return unreadable({"Tag": ["old"]}, {"Tag": make_dataclass("Kind", today)}, [{"Tag": migration}])

    assert faults("old", ("added", int, 0)) == []
    assert faults("old", "added") == ["Tag.added is new, and needs a default"]
    assert faults(("new", int, 0)) == ["Tag.old is gone, and needs a migration"]
    assert faults("new", migration=renamed_fields(old="new")) == []
    assert unreadable({"Tag": []}, {}, []) == ["the tag Tag is gone"]


if __name__ == "__main__":
    lines = (f'"{tag}": {json.dumps([field.name for field in fields(kind)])}' for tag, kind in STORED_KINDS.items())
    (HERE / f"schema_v{VERSION}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
