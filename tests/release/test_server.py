import csv
import hashlib
from types import SimpleNamespace

import pytest

from harness.builders import contents
from harness.peers import HERE, Archive, free_ports
from harness.serving import Server, until, zipped
from tests.release.frozen import ANSWERS, INTERFACE, assert_kept, unpack

OLD = ANSWERS["server"]
NODE = """
port = {}
senders = [{{ae_title = "CT"}}]
destinations = [{{ae_title = "OFFLINE", host = "{}", port = {}}}]
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """For the tests that change no study."""
    with Server(unpack(tmp_path_factory.mktemp("release"), "server") / "server") as running:
        yield running


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Another copy, whose node now reaches the destination that was offline."""
    folder = unpack(tmp_path_factory.mktemp("release"), "server", "results")
    with Archive() as pacs:
        (settings := folder / "node.toml").write_text(NODE.format(*free_ports(1), HERE, pacs.port))
        with Server(folder / "server", "--dicom", settings) as running:
            yield SimpleNamespace(server=running, pacs=pacs, folder=folder)


def get(server, path):
    return server.client.get(path).raise_for_status()


def without_clock(study):
    return {key: value for key, value in study.items() if key not in ("waiting_s", "is_overdue")}


def test_every_route_remains_with_its_parameters(server):
    paths = get(server, "/openapi.json").json()["paths"]
    for route, parameters in INTERFACE["routes"].items():
        method, path = route.split()
        assert set(parameters) <= {each["name"] for each in paths[path][method].get("parameters", [])}, route
    for page in ("/", "/docs", "/login", "/setup"):
        assert "<html" in get(server, page).text


def test_old_passwords_and_tokens_log_in(server):
    assert server.link is None
    for login in OLD["logins"]:
        with server.stranger() as client:
            assert client.post("/api/session", json=login).status_code == 200
    for token, status in ((OLD["token"], 200), (OLD["revoked_token"], 401)):
        with server.stranger(headers={"Authorization": f"Bearer {token}"}) as client:
            assert client.get("/api/studies").status_code == status


def test_the_worklist_is_as_it_was(server):
    old = OLD["json"]["studies"]
    assert_kept(old | {"studies": list(map(without_clock, old["studies"]))}, get(server, "/api/studies").json())
    rows = csv.DictReader(get(server, "/api/studies.csv").text.splitlines())
    assert [int(row["id"]) for row in rows] == [study["id"] for study in old["studies"]]


@pytest.mark.parametrize("study_id", [1, 2, 3])
def test_a_study_keeps_its_result_labs_signs_review_and_deliveries(server, study_id):
    old = OLD["json"][f"studies/{study_id}"]
    assert_kept(without_clock(old), get(server, f"/api/studies/{study_id}").json())
    assert old["patient_id"] in get(server, f"/studies/{study_id}").text


def test_accounts_tokens_and_the_audit_trail_are_as_they_were(server):
    for path in ("accounts", "tokens"):
        assert_kept(OLD["json"][path], get(server, f"/api/{path}").json())
    events = OLD["json"]["audit"]
    assert_kept(events, get(server, f"/api/audit?before={events[0]['id'] + 1}").json())
    assert "colleague" in get(server, "/settings").text


def test_masks_and_slabs_are_the_same_bytes(server):
    assert {path: hashlib.sha256(get(server, f"/api/{path}").content).hexdigest() for path in OLD["sha256"]} == OLD[
        "sha256"
    ]


def test_a_report_is_drawn_with_the_labs_or_served_as_it_was_saved(server):
    page = get(server, "/api/studies/1/report").text
    assert "data:image/" in page
    assert OLD["json"]["studies/1"]["result"]["clinical"]["summary"] in page
    assert (
        get(server, "/api/studies/2/report").content == (server.data / "studies/2/analysis-1/report.html").read_bytes()
    )


def test_the_manifest_has_the_reviewed_study(server):
    old = OLD["manifest"].replace("FOLDER/server/data", str(server.data))
    assert_kept(*(list(csv.DictReader(each.splitlines())) for each in (old, get(server, "/api/manifest.csv").text)))


def test_the_pending_delivery_is_sent_and_the_other_is_not_sent_again(site):
    def deliveries():
        return {each["destination"]: each for each in get(site.server, "/api/studies/1").json()["deliveries"]}

    old = {each["destination"]: each for each in OLD["json"]["studies/1"]["deliveries"]}
    until(lambda: deliveries()["OFFLINE"]["attempts"] > old["OFFLINE"]["attempts"])
    assert (deliveries()["OFFLINE"]["problem"], site.pacs.modalities) == (None, {"DOC", "OT", "SEG", "SR"})
    assert_kept(old["ARCHIVE"], deliveries()["ARCHIVE"])


@pytest.mark.parametrize("study_id", [1, 2])
def test_labs_and_signs_can_be_entered_on_an_old_study(site, study_id):
    def enter(kind, values):
        return site.server.client.put(f"/api/studies/{study_id}/{kind}", json=values).raise_for_status().json()

    old = OLD["json"][f"studies/{study_id}"]
    assert enter("clinical", {"age": 50, "pcr": "negative"})["result"]["clinical"]["conclusion"] == "likely"
    study = enter("signs", {"embolism": True})
    assert study["result"]["signs"]["embolism"]["status"] == "present"
    assert_kept(old["result"]["involvement"], study["result"]["involvement"])
    assert "embolism" in get(site.server, f"/api/studies/{study_id}/report").text

    enter("signs", old["signs"])
    study = enter("clinical", old["clinical"])
    assert study["result"]["diagnosis"]["probabilities"] == pytest.approx(old["result"]["diagnosis"]["probabilities"])
    assert study["covid_probability"] == pytest.approx(old["covid_probability"])
    assert_kept(
        {key: sign["status"] for key, sign in old["result"]["signs"].items()},
        {key: sign["status"] for key, sign in study["result"]["signs"].items()},
    )


def test_a_new_study_gets_an_unused_id_and_a_trend_against_the_old_one(site):
    study = site.server.add(zipped(contents(site.folder / "archive/second")))
    assert [(visit["id"], visit["trend"]) for visit in study["visits"]] == [(1, None), (5, "progressing")]
    assert "progressing" in get(site.server, "/studies/5").text.lower()


def test_a_second_copy_of_an_old_study_changes_nothing(site):
    receipts = site.server.upload(zipped(contents(site.folder / "archive/pictures")), patient_id="P2").json()["studies"]
    assert receipts == [{"id": 2, "is_new": False}]
    assert site.server.wait(2)["analysis"] == 1
