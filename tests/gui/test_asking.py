import threading

from shapestudio.formats.meshes.files import write_mesh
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
