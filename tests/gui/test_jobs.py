import threading

from shapestudio.core.errors import ShapeStudioError
from shapestudio.gui.app.jobs import CANCELLED, Jobs
from tests.gui.conftest import WAIT_MILLISECONDS


def until_cancelled(progress):
    while True:
        progress.update(0.5, "Working")
        threading.Event().wait(0.001)


def test_a_late_result_never_replaces_a_newer_one(qtbot):
    jobs, results, release = Jobs(), [], threading.Event()
    jobs.start("slot", "Old", lambda _: release.wait() and "old", results.append)
    jobs.start("slot", "New", lambda _: "new", results.append)
    qtbot.waitUntil(lambda: jobs.idle, timeout=WAIT_MILLISECONDS)
    release.set()
    jobs.close()
    qtbot.wait(5)
    assert results == ["new"]


def test_a_refusal_is_reported(qtbot):
    def refuse(_):
        raise ShapeStudioError("no")

    jobs = Jobs()
    with qtbot.waitSignal(jobs.failed, timeout=WAIT_MILLISECONDS) as signal:
        jobs.start("slot", "Refusing", refuse, print)
    jobs.close()
    assert signal.args == ["no"]


def test_progress_shows_and_the_button_cancels(user):
    outcomes, status = [], user.window.status
    user.window.jobs.start("slot", "Long", until_cancelled, outcomes.append, outcomes.append)
    user.wait_until(lambda: status.cancel.isVisible() and status.bar.value() == 500)
    user.click(status.cancel)
    assert outcomes == [CANCELLED]


def test_closing_during_a_job_waits_for_it(user, livers):
    user.begin({"liver": livers})
    user.window.jobs.start("slot", "Long", until_cancelled, print)
    user.close()
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("job")]


def test_later_jobs_wait_for_the_preparation(qtbot):
    jobs, order, release = Jobs(), [], threading.Event()
    jobs.prepare(lambda _: release.wait() and order.append("prepared"))
    jobs.start("slot", "Later", lambda _: order.append("later"), lambda _: None)
    qtbot.wait(20)
    release.set()
    qtbot.waitUntil(lambda: jobs.idle, timeout=WAIT_MILLISECONDS)
    jobs.close()
    assert order == ["prepared", "later"]
