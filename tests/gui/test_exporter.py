from shapestudio.formats.atomic import write_bytes
from shapestudio.gui.app.exporter import Exporter
from tests.file_faults import tree


def test_a_cancelled_export_leaves_the_earlier_one_whole(user, tmp_path):
    out = tmp_path / "out"

    def export(content, cancelled):
        def write(folder, progress):
            for name in ("a.csv", "b.csv"):
                write_bytes(folder / name, content)
            if cancelled:
                progress.cancel()

        user.answers.waiting = [out, "Export here"]
        user.window.findChild(Exporter).folder("Export", "*.csv", write)
        user.wait()
        return set(tree(out).values())

    assert [export(b"first", False), export(b"second", True), export(b"third", False)] == [
        {b"first"},
        {b"first"},
        {b"third"},
    ]
