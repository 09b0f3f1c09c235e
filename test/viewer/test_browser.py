"""The page in headless Chromium, driven by mouse and keyboard."""

import json
import shutil

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pointscene_core.data.own.prepare import prepare_own
from pointscene_core.geometry.boxes import object_rows
from pointscene_core.geometry.overlap import box_iou
from pointscene_core.io.writers.result_folder import read_scene
from pointscene_core.viewer.saving import opened

pytest.importorskip("viser", reason="needs the extra `view`")
playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright")

from pointscene_core.viewer.page import Page  # noqa: E402
from pointscene_core.viewer.server import Server, listen  # noqa: E402

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = "--disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"
PATIENCE = 90_000  # milliseconds: the browser draws in software
MARKUP = "<img/src=x/onerror=alert(1)>"

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH")


class User:
    """One browser tab. The server's side of it is read only to aim the mouse, and to know when to go on."""

    def __init__(self, context, url, page):
        self.tab, self._page, self.trouble = context.new_page(), page, []
        self.tab.on("pageerror", self.trouble.append)
        self.tab.on("dialog", self.trouble.append)
        self.tab.on("request", lambda r: r.url.startswith(("blob:", "data:", url)) or self.trouble.append(r.url))
        self.tab.goto(url)
        self.arrive()

    def arrive(self):
        self.sees("objects")
        self._camera = self._page.tabs[max(self._page.tabs)].client.camera
        self.tab.add_style_tag(content=".mantine-Notifications-root { display: none }")  # of drawing in software

    def sees(self, words):
        playwright.expect(self.tab.locator("#status")).to_contain_text(words, timeout=PATIENCE)

    def field(self, label):
        return self.tab.locator(f"//label[.='{label}']/following::input[1]")

    def has_selected(self, words):
        playwright.expect(self.field("Object")).to_have_value(words, timeout=PATIENCE)
        self.settle()

    def press(self, name):
        self.tab.get_by_role("button", name=name, exact=True).click()

    def settle(self):
        """Until the camera rests, and some frames have been drawn."""
        before = None
        while before != (now := self._camera.update_timestamp):
            before = now
            for _ in range(3):
                self.tab.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done, 100)))")

    def pixel(self, place):
        canvas, camera = self.tab.locator("canvas").first.bounding_box(), self._camera
        x, y, depth = Rotation.from_quat(np.roll(camera.wxyz, -1)).inv().apply(place - camera.position)
        focal = canvas["height"] / 2 / np.tan(camera.fov / 2)
        return np.array([canvas["width"] / 2 + focal * x / depth, canvas["height"] / 2 + focal * y / depth])

    def click(self, place):
        self.settle()
        self.tab.mouse.click(*self.pixel(place))

    def drag(self, start, end, offsets=((0, 0), (0, 0))):
        """From one place to another, each with its offset in pixels."""
        self.settle()
        start, end = np.add([self.pixel(start), self.pixel(end)], offsets)
        self.tab.mouse.move(*start)
        self.tab.mouse.down()
        self.tab.mouse.move(*end, steps=6)
        self.settle()
        self.tab.mouse.up()


@pytest.fixture
def open_tab(folder):
    with listen("127.0.0.1", 0) as listener, opened(folder) as result, playwright.sync_playwright() as driver:
        server = Server(listener)
        page = Page(server, result)
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=[*FLAGS.split(), "--enable-unsafe-swiftshader"])
        context = browser.new_context(viewport={"width": 780, "height": 500})
        context.set_default_timeout(PATIENCE)
        yield lambda: User(context, server.url, page)
        browser.close()
        server.stop()


def test_a_room_is_corrected_with_the_mouse(open_tab, folder, crate):
    stored, user = (folder / "scene.json").read_bytes(), open_tab()
    user.press("Top")
    user.click((1.5, 1.5, 0.9))
    user.has_selected("0.50 chair 3")

    user.field("New class").fill(MARKUP)
    user.field("New class").press("Enter")
    user.has_selected(f"1.00 {MARKUP} 3")
    user.drag((1.5, 1.5, 0.45), (1.5, 2.0, 0.45), [(0, -48)] * 2)  # by the green arrow
    user.sees(f"adjust {MARKUP} 3")
    user.drag((1.5, 2.0, 0.45), (1.5, 2.0, 0.45), [(28, -28), (0, -40)])  # by the arc

    user.field("Add by click").check()
    user.click((*crate[:2], 0.6))
    user.sees("5 objects")
    user.field("New class").fill("Wooden crate")
    user.press("Apply")
    user.has_selected("1.00 wooden_crate 13")

    user.press("Next")
    user.has_selected("0.70 display 2")
    user.tab.keyboard.press("Delete")
    user.sees("4 objects; not saved")
    user.tab.reload()
    user.arrive()
    user.sees("delete display 2")
    user.press("Undo")
    user.sees("5 objects; not saved")
    assert (folder / "scene.json").read_bytes() == stored

    user.tab.keyboard.press("Control+s")
    user.sees("5 objects; saved")
    user.tab.reload()
    user.sees("5 objects; saved")
    assert not user.trouble and not user.tab.locator("img[src='x']").count()

    scene = read_scene(folder)
    assert [item.label for item in scene.objects] == ["cabinet", "display", MARKUP, "door", "wooden_crate"]
    boxes = object_rows(scene.objects)
    np.testing.assert_allclose(boxes[2, :6], [1.5, 2.0, 0.45, 0.6, 0.6, 0.9], atol=0.04)
    assert np.degrees(boxes[2, 6]) == pytest.approx(45, abs=5)
    assert box_iou(boxes[4:], crate[None])[0, 0] > 0.88
    assert json.loads((folder / "scene.json").read_text())["objects"][:2] == json.loads(stored)["objects"][:2]
    outcome = prepare_own(folder.parent, folder.parent, None)
    assert not outcome.problems and outcome.boxes["wooden_crate"] == 1


@pytest.mark.acceptance
def test_two_tabs_resize_turn_and_rename_one_object(open_tab, folder, crate):
    first, second = open_tab(), open_tab()
    for user in (first, second):
        user.tab.bring_to_front()
        user.press("Top")
        user.press("Next")
        user.has_selected("0.50 chair 3")
    second.field("New class").fill("stool")

    first.tab.bring_to_front()
    first.drag((1.2, 1.5, 0.9), (0.9, 1.5, 0.9))  # by the knob at its back
    first.has_selected("1.00 chair 3")
    first.field("Yaw").fill("30")
    first.field("Yaw").press("Enter")
    second.tab.bring_to_front()
    playwright.expect(second.field("Yaw")).to_have_value("30", timeout=PATIENCE)
    second.press("Save")
    first.sees("4 objects; saved")

    chair = read_scene(folder).objects[2]
    assert chair.label == "stool"
    np.testing.assert_allclose(object_rows([chair])[0], [1.35, 1.5, 0.45, 0.9, 0.6, 0.9, np.pi / 6], atol=0.06)

    second.press("Top")
    second.tab.keyboard.down("Control")
    second.drag((2.9, 1.9, 0.3), (4.3, 0.5, 0.3))
    second.tab.keyboard.up("Control")
    second.has_selected("1.00 stool 13")
    second.press("Save")
    first.sees("5 objects; saved")
    assert box_iou(object_rows(read_scene(folder).objects[4:]), crate[None])[0, 0] > 0.88

    second.tab.get_by_role("tab", name="Show").click()
    for layer in ("Wall points", "Obstacles", "Floor plan"):
        second.field(layer).check()
    second.tab.get_by_role("slider").first.press("End")
    second.sees("3 hidden by score")
    second.press("Delete the hidden objects")
    first.sees("2 objects; not saved")
    assert not first.trouble and not second.trouble
