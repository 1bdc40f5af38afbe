"""The pages in Chromium."""

import re
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from harness.builders import write_nifti
from harness.serving import NAME, PASSWORD, Server, browsing, picture, zipped
from pulmo.worklist.demo import as_dicom

MARKUP = "\"'><marquee>{{7*7}}</marquee>"
# Where the overlays' colours, or pure white, lie in a pane: as shares of its width and height.
CENTRE_OF = """(canvas, isWhite) => {
  const { data, width, height } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  let [x, y, count] = [0, 0, 0];
  for (let at = 0; at < width * height; at++) {
    const [red, blue] = [data[4 * at], data[4 * at + 2]];
    if (isWhite ? red + blue === 510 : red !== blue) [x, y, count] = [x + at % width, y + at / width, count + 1];
  }
  return count ? [x / count / width, y / count / height] : null;
}"""

expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def tab(server, program):
    with browsing(server, program("chromium")) as page:
        yield page


@pytest.fixture
def page(tab, server):
    """No script may fail, and nothing may be asked of another site."""
    page, faults = tab.context.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    page.on("request", lambda call: call.url.startswith(("http://127.0.0.1:", "data:")) or faults.append(call.url))
    yield page
    page.close()
    assert faults == []


def opened(page, study):
    page.goto(f"/studies/{study['id']}")
    page.wait_for_selector(".viewer.loaded")


def centre(page, plane="axial", is_white=False):
    return page.locator(f"[data-plane={plane}] canvas").evaluate(CENTRE_OF, is_white)


def test_from_the_printed_link_to_a_token_and_back_through_the_login(page, tmp_path):
    def log_in(password):
        page.fill("[name=name]", NAME)
        page.fill("[name=password]", password)
        page.keyboard.press("Enter")

    fresh = Server(tmp_path).start()
    try:
        page.goto(fresh.link)
        log_in(PASSWORD)
        expect(page.locator("#empty")).to_be_visible()
        page.click("text=Log out")
        page.wait_for_url("**/login")
        page.goto(f"{fresh.url}/settings")
        log_in("wrong")
        expect(page.locator(".error")).to_have_text("The name or password is wrong.")
        log_in(PASSWORD)
        page.wait_for_url(f"{fresh.url}/settings")
        page.fill("#token input", "script")
        page.keyboard.press("Enter")
        expect(page.locator("#tokens")).to_contain_text("script")
        token = {"Authorization": f"Bearer {page.inner_text('#secret code')}"}
        assert fresh.client.get("/api/studies", headers=token).status_code == 200
        page.click("text=Revoke")
        expect(page.locator("#audit")).to_contain_text("revoked an API token")
        assert fresh.client.get("/api/studies", headers=token).status_code == 401
        page.goto(fresh.url)
    finally:
        fresh.stop()
        fresh.client.close()
    expect(page.locator("#offline")).to_be_visible()


def test_a_dropped_folder_and_a_chosen_zip_appear_by_themselves(page, small_chest, tmp_path):
    (folder := tmp_path / "study" / "series").mkdir(parents=True)
    files = list(as_dicom(small_chest, PatientID="BROWSED-1"))
    for number, content in enumerate(files):
        (folder / f"IM{number}").write_bytes(content)
    for number in range(300):  # more than a browser lists at once
        (folder / f".hidden{number}").touch()
    (archive := tmp_path / "a.zip").write_bytes(zipped(as_dicom(small_chest, PatientID="BROWSED-2")))
    page.goto("/")
    page.fill("[name=search]", "browsed")
    expect(page.locator("#empty")).to_be_visible()
    mouse, dragged = page.context.new_cdp_session(page), {"items": [], "files": [str(folder.parent)]}
    for step in ("dragEnter", "dragOver", "drop"):
        mouse.send(
            "Input.dispatchDragEvent", {"type": step, "x": 700, "y": 500, "data": dragged | {"dragOperationsMask": 1}}
        )
    expect(page.locator("#rows")).to_contain_text("BROWSED-1")
    page.click("#add")
    page.set_input_files("#files", archive)
    expect(page.locator("#rows [data-part=involved]")).to_have_text([re.compile("%")] * 2)
    with page.expect_download() as export:
        page.click("#export")
    assert export.value.path().read_text().count("BROWSED") == 2
    page.click("#add")
    page.set_input_files("#files", {"name": "a.txt", "mimeType": "text/plain", "buffer": b"hello"})
    expect(page.locator("#toasts .failure")).to_contain_text("it is not DICOM")
    page.click("#rows tr:has-text('BROWSED-1') [data-part=reason]")
    expect(page.locator("[data-plane=axial] .position")).to_contain_text(f"/ {len(files)}")


def test_every_plane_is_in_radiological_orientation_whatever_the_file(page, server, small_chest, tmp_path):
    hu = small_chest.hu.copy()
    hu[30:42, 25:35, 14:18] = 3000  # high, in front, on the patient's right
    marked = replace(small_chest, hu=hu)
    mirror = np.diag([-1, -1, -1, 1])
    volume = write_nifti(tmp_path / "mirrored.nii", marked.hu[::-1, ::-1, ::-1], marked.affine @ mirror)
    opened(page, server.add(volume.read_bytes(), volume.name))
    page.keyboard.press("3")  # in the bone window, only the mark is white
    page.locator("[data-plane=axial] [type=range]").fill("4")
    page.locator("[data-plane=coronal] [type=range]").fill("30")
    page.locator("[data-plane=sagittal] [type=range]").fill("36")
    for plane, top, left in (("axial", "A", "R"), ("coronal", "H", "R"), ("sagittal", "H", "A")):
        assert max(centre(page, plane, is_white=True)) < 0.45
        assert page.locator(f"[data-plane={plane}] :is(.north, .west)").all_inner_texts() == [top, left]


def test_scroll_window_zoom_overlays_findings_and_ruler(page, new_study):
    study = new_study()
    opened(page, study)
    position, press = page.locator(".main .position"), page.keyboard.press
    press("Home")
    press("ArrowDown")
    expect(position).to_have_text("Axial 2 / 20")
    page.hover(".main canvas")
    expect(page.locator(".main .probe")).to_contain_text("HU")
    page.mouse.wheel(0, 100)
    expect(position).to_have_text("Axial 3 / 20")
    press("2")
    expect(page.locator(".main .window")).to_have_text("W 400 L 40")
    page.click(".jump:has-text('Ground glass')")
    expect(position).to_have_text(f"Axial {20 - study['result']['signs']['ground_glass']['key_image']['slice']} / 20")
    press("ArrowDown")  # away from the ring
    before = centre(page)
    press("+")
    assert before
    assert centre(page) not in (None, before)
    press("o")
    assert centre(page) is None
    press("o")
    for box in page.locator("[name=overlay]").all():
        box.uncheck()
    assert centre(page) is None
    press("0")
    press("m")
    box = page.locator(".main canvas").bounding_box()
    page.mouse.move(x := box["x"] + 99, y := box["y"] + 99)
    page.mouse.down()
    page.mouse.move(x + 300, y + 400)
    page.mouse.up()
    field_mm = study["result"]["grid"]["spacing_mm"][1] * study["result"]["grid"]["shape"][1]
    length_mm = float(page.inner_text(".main .length").removesuffix(" mm"))
    assert length_mm == pytest.approx(500 * field_mm / min(box["width"], box["height"]), abs=0.5)
    press("c")
    expect(position).to_contain_text("Coronal")


def test_labs_signs_and_the_review(page, server, new_study):
    study = new_study()
    opened(page, study)
    page.click("label:has([value=labs])")
    page.fill("#lab-age", "710")
    page.keyboard.press("Enter")
    expect(page.locator("#clinical .error")).to_contain_text("Not saved")
    page.fill("#lab-age", "71")
    page.select_option("#lab-pcr", "positive")
    page.fill("#lab-crp", "12")
    page.select_option(".field:has(#lab-crp) [data-header]", label="mg/dL")
    page.click("text=Update diagnosis and risk")
    expect(page.locator("#weighed")).to_contain_text("Risk of death in hospital")
    expect(page.locator("#summary")).to_contain_text("with labs")

    opened(page, study)
    expect(page.locator("#lab-crp")).to_have_value("12")
    page.click("#other-signs summary")
    page.click("#pneumothorax-yes")
    expect(page.locator("#summary .urgent")).to_contain_text("pneumothorax")
    page.fill("[name=note]", "Drain now")
    page.click(".calls [value=other]")
    expect(page.locator("#verdict")).to_contain_text(f"Read by {NAME} as Other disease")
    saved = server.wait(study["id"])
    assert (saved["reviewed_label"], saved["note"], saved["signs"]) == ("other", "Drain now", {"pneumothorax": True})
    assert saved["result"]["clinical"]["values"]["crp"]["value"] == 120
    page.click("#onward")
    page.wait_for_url(lambda url: not url.endswith(f"/studies/{study['id']}"))


def test_one_picture_has_one_plane_and_can_be_deleted(page, server, small_chest):
    study = server.add(picture(small_chest), "one.png", patient_id="ONE")
    opened(page, study)
    expect(page.locator(".pane .position")).to_have_text(["Axial 1 / 1"])
    expect(page.locator("#summary")).to_contain_text("Approximate")
    page.on("dialog", lambda question: question.accept())
    page.click("label:has([value=more])")
    page.click("button:text-is('Delete')")
    page.wait_for_url(f"{server.url}/")
    assert server.listed(search="one.png") == []


def test_markup_in_tags_and_notes_stays_text(page, server, new_study):
    tags = ("PatientName", "PatientID", "StudyDescription", "SeriesDescription")
    study = new_study(**dict.fromkeys(tags, MARKUP))
    server.client.put(f"/api/studies/{study['id']}/review", json={"note": MARKUP}).raise_for_status()
    server.client.post("/api/tokens", json={"label": MARKUP}).raise_for_status()
    page.goto("/")
    page.click("label:has([value=read])")
    expect(page.locator(f"#study-{study['id']} [data-part=patient]")).to_have_text(MARKUP)
    assert page.locator("marquee").count() == 0
    for path in ("/settings", f"/api/studies/{study['id']}/report", f"/studies/{study['id']}"):
        page.goto(path)
        assert MARKUP in page.text_content("body")
        assert page.locator("marquee").count() == 0
    expect(page.locator("[name=note]")).to_have_value(MARKUP)
