import threading

from shapestudio.formats.meshes.files import write_mesh
from shapestudio.gui.app.asking import InterpretationDialog
from shapestudio.gui.widgets.table import TableView
from shapestudio.study.loading import opening
from tests.raw_inputs import ball


def test_a_drop_that_is_still_loading_does_not_survive_new(user, tmp_path, monkeypatch):
    for name in ("first/a.ply", "second/b.ply", "third/c.ply"):
        write_mesh(tmp_path / name, ball())
    may_finish, open_paths = threading.Event(), opening.open_paths
    monkeypatch.setattr(opening, "open_paths", lambda *given: may_finish.wait() and open_paths(*given))
    user.window.open_paths([tmp_path / "first"])
    user.window.open_paths([tmp_path / "second"])
    user.window.document.new()
    may_finish.set()
    user.drop(tmp_path / "third")
    assert user.session.study.subjects == ["c"]


def answer(user, button):
    """Tick a reading in the real dialog, or cancel it; and return what it showed."""
    shown = []

    def interpretation(ambiguity):
        dialog = InterpretationDialog(ambiguity, user.window)
        assert not dialog.confirm.isEnabled()
        shown.extend([row.cells for row in table.rows] for table in dialog.findChildren(TableView))
        if button is not None:
            dialog.choices.button(button).click()
            assert dialog.confirm.isEnabled()
        return dialog.chosen

    user.window.dialogs.interpretation = interpretation
    return shown


def test_an_unclear_layout_is_asked_about_with_a_preview_and_the_answer_is_kept(user, tmp_path):
    for name in ("anna/Leber", "anna/Milz", "bert/Leber", "bert/Milz"):
        write_mesh(tmp_path / f"in/{name}.ply", ball())
    answer(user, None)
    user.drop(tmp_path / "in")
    assert user.session.study.empty
    assert "Not opened" in user.notices
    previews = answer(user, 0)
    user.drop(tmp_path / "in")
    assert [rows[0] for rows in previews[:2]] == [
        ("anna/Leber.ply", "anna", "Leber"),
        ("anna/Leber.ply", "Leber", "anna"),
    ]
    assert user.session.study.subjects == ["anna", "bert"]
    assert {shape.read_options.layout for shape in user.session.study.shapes} == {"subject/structure"}


def test_one_question_follows_another(user, tmp_path):
    records = (f"LM=3\n5 -{n + 2}\n{'-1 -1' if n == 2 else '3 3'}\n7 8\nID=fish{n}\n" for n in range(5))
    (tmp_path / "fish.tps").write_text("".join(records))
    previews = answer(user, 0)
    user.drop(tmp_path / "fish.tps")
    assert (previews[0], previews[2]) == ([("fish2", "2", "missing")], [("2", "fish2")])
    assert {shape.point_labels for shape in user.session.study.shapes} == {("1", "3")}


def test_a_drop_replaces_nothing_without_asking(user, tmp_path):
    write_mesh(tmp_path / "liver/a.ply", ball())
    user.drop(tmp_path / "liver")
    first = user.session.study.shapes
    user.drop(tmp_path / "liver")
    assert (user.answers.asked, user.session.study.shapes) == (["This replaces a (liver)."], first)
    user.answers.waiting = ["Replace"]
    user.drop(tmp_path / "liver")
    assert user.session.study.shapes != first
