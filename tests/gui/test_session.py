"""A job's result is used, or the user is told why not."""

import threading
from dataclasses import replace

import pytest

from shapestudio.core.ambiguity import AmbiguityError, Interpretation
from shapestudio.core.errors import ShapeStudioError
from shapestudio.study.results.kind import ResultKind


@pytest.fixture
def gate():
    """Holds jobs back until it is set."""
    event = threading.Event()
    yield event
    event.set()


@pytest.fixture
def user(user, organs):
    user.begin(organs)
    return user


def test_a_job_starts_again_when_the_study_changes_under_it(user, gate):
    session, results = user.session, []

    def count(study, _):
        gate.wait()
        return study.structures

    session.derive("job", "Counting", lambda study: study.shapes, count, results.append)
    session.change("points", points=100)
    assert not user.notices
    session.edit("removing", session.study.without_structure("liver"))
    gate.set()
    user.wait()
    assert results == [session.study.structures]
    assert "Counting started again" in user.notices


def test_slow_edits_are_all_made_in_turn_and_keep_a_quick_one(user, gate):
    def appending(digit):
        return lambda study, _: gate.wait() and replace(study, points=10 * study.points + digit)

    user.session.change("points", points=1)
    for digit in (2, 3):
        user.session.edit_slowly("appending", appending(digit))
    user.session.edit("excluding", user.session.study.including(["synthetic_01"], False))
    gate.set()
    user.wait()
    assert (user.session.study.points, user.session.study.excluded) == (123, {"synthetic_01"})


def test_undo_names_the_job_that_it_stops_and_spares_the_others(user, gate):
    session, results = user.session, []
    kind = ResultKind("one", "Counting", lambda task: task.cohort_fingerprint, lambda *_: gate.wait() and 1)
    session.change("points", points=100)
    user.wait()
    session.compute(kind, "liver")
    session.work("reading", "Reading a.ply", lambda _: gate.wait(), results.append)
    session.undo()
    gate.set()
    user.wait()
    assert (results, session.result(kind, "liver").current) == ([], 1)
    assert user.notices == "Reading a.ply was stopped by Undo or Redo."


def test_a_result_that_arrives_late_is_out_of_date_until_the_edit_is_undone(user, gate):
    session = user.session
    kind = ResultKind(
        "size", "Counting", lambda task: task.cohort_fingerprint, lambda t, _: gate.wait() and len(t.cohort)
    )
    session.compute(kind, "liver")
    session.edit("excluding", session.study.including(["synthetic_01"], False))
    gate.set()
    user.wait()
    late = session.result(kind, "liver")
    assert (late.value, late.current, late.warning.startswith("Out of date")) == (10, None, True)
    session.undo()
    user.wait()
    assert session.result(kind, "liver").current == 10


def test_a_failure_comes_as_a_notice_only_if_its_step_was_left(user, gate):
    def refuse(*_):
        gate.wait()
        raise ShapeStudioError("too few subjects")

    kind = ResultKind("refused", "Testing", lambda _: (), refuse)
    user.session.compute(kind, "left")
    user.window.go_to("Data")
    user.session.compute(replace(kind, activity="Watching"), "watched")
    gate.set()
    user.wait()
    assert user.notices == "Testing failed: too few subjects."
    assert user.session.result(kind, "watched").warning == "too few subjects."


def test_nothing_that_was_under_way_reaches_a_new_study(user, gate):
    results = []
    user.session.work("reading", "Reading", lambda _: gate.wait(), results.append)
    user.session.edit_slowly("slow", lambda study, _: gate.wait() and study)
    user.window.document.new()
    gate.set()
    user.wait()
    assert (results, user.session.study.empty) == ([], True)


def test_an_ambiguity_is_asked_about_or_else_shown_with_its_readings(user):
    def compute(task, _):
        if not task.options:
            raise AmbiguityError("site may be codes", [Interpretation("categorical", "site", "Groups")])
        return task.options

    def ask(error):
        if chosen := user.window.dialogs.interpretation(error):
            user.session.compute(kind, options=chosen.value)

    kind = ResultKind("asked", "Testing", lambda _: (), compute)
    user.session.compute(kind)
    user.wait()
    assert "Groups" in user.session.result(kind).warning
    user.answers.waiting = [Interpretation("categorical", "site", "Groups")]
    user.session.compute(kind, ambiguous=ask)
    user.wait()
    assert (user.session.result(kind).current, user.session.result(kind).warning) == ("site", "")
