import time
from itertools import count

import pytest

from pulmo.ranking import LONGEST_WAIT_S
from pulmo.worklist import listing
from pulmo.worklist.ranking import place
from pulmo.worklist.schema import State, readings, studies


@pytest.fixture
def add(store, analysis):
    """Ranks a study whose result has these figures."""
    numbers, own = count(1), analysis.result

    def add(name, covid=0.02, percent=0.0, is_urgent=False, positions_mm=None, waited_s=0, **columns):
        chances = {"covid19": covid, "other": 0, "normal": 1 - covid}
        result = own.model_copy(
            update={
                "diagnosis": own.diagnosis.model_copy(update={"probabilities": chances, "withheld_because": None}),
                "involvement": own.involvement.model_copy(update={"percent": percent, "above_noise": False}),
                "signs": {key: sign.model_copy(update={"urgent": is_urgent}) for key, sign in own.signs.items()},
                "effusion": None,
                "grid": own.grid.model_copy(update={"slice_positions_mm": positions_mm}),
            }
        )
        row = {"id": (number := next(numbers)), "key": name, "search": name, "description": name, "analysis": 1}
        reading = {"outcome": {}, "result": result.model_dump_json(), "clinical": {}, "signs": {}}
        with store.writing() as db:
            db.execute(
                studies.insert().values(state=State.READY, received_at=time.time() - waited_s, revision=1, **row)
            )
            db.execute(readings.insert().values(study_id=number, **reading))
            place(db, number, **columns)

    return add


def listed(store, limit=50, offset=0, **wanted):
    return [each.description for each in listing.page(store, listing.Filter(**wanted), limit, offset).studies]


def test_the_worst_comes_first_and_a_failure_does_not_sink(store, add):
    add("read", is_urgent=True, reviewed_at=time.time())
    add("clear")
    add("incomplete", positions_mm=(0, 5, 10, 30))
    add("mild", 0.95, 5)
    add("severe", 0.95, 60)
    add("failed", state=State.FAILED, problem="It failed.")
    add("urgent", is_urgent=True)
    assert listed(store) == ["urgent", "failed", "severe", "mild", "incomplete", "clear", "read"]
    assert listed(store, 2, 2) == ["severe", "mild"]
    page = listing.page(store, listing.Filter(search="e", view="unread"), 1, 0)
    assert (page.total, page.counts) == (
        5,
        {"all": 7, "unread": 6, "urgent": 1, "attention": 1, "pending": 0, "read": 1},
    )
    for view, name in (("urgent", "urgent"), ("attention", "failed"), ("read", "read")):
        assert listed(store, view=view) == [name]


def test_nothing_waits_forever(store, add):
    add("severe", 0.99, 90)
    add("clear", waited_s=LONGEST_WAIT_S + 1)
    first, second = listing.page(store, listing.Filter(), 2, 0).studies
    assert (first.description, first.is_overdue, second.is_overdue) == ("clear", True, False)
    assert first.waiting_s > LONGEST_WAIT_S


def test_an_export_has_one_header_and_every_row_in_order(store, add, monkeypatch):
    monkeypatch.setattr(listing, "_PAGE", 2)
    for percent in range(5):
        add(str(percent), percent=10.0 * percent)
    lines = b"".join(listing.exported(store, listing.Filter())).decode().splitlines()
    assert [line.partition(",")[0] for line in lines] == ["id", "5", "4", "3", "2", "1"]
