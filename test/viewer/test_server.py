import http.client
import re
import signal
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from pointscene_core.cli.main import main
from pointscene_core.errors import InputError
from pointscene_core.viewer.saving import Result

viser = pytest.importorskip("viser", reason="needs the extra `view`")

from pointscene_core.viewer.server import Server, key_for, listen  # noqa: E402

UPGRADE = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Version": "13"}
UPGRADE |= {"Sec-WebSocket-Key": "A" * 22 + "==", "Sec-WebSocket-Protocol": f"viser-v{viser.__version__}"}


@contextmanager
def serving(key=""):
    with listen("127.0.0.1", 0) as listener:
        server = Server(listener, key)
        try:
            yield server
        finally:
            server.stop()


@pytest.fixture(scope="module")
def server():
    with serving() as server:
        yield server


def get(port, path="/", **headers):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("GET", path, headers={name: value.format(port=port) for name, value in headers.items()})
        response = connection.getresponse()
        response.read()
        return response


@pytest.mark.parametrize("kind", [{}, UPGRADE], ids=["page", "websocket"])
@pytest.mark.parametrize(
    ("headers", "welcome"),
    [
        ({"Origin": "http://127.0.0.1:{port}"}, True),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, True),  # through `ssh -L`
        ({"Origin": "https://other.example"}, False),
        ({"Origin": "null"}, False),
        ({"Origin": "http://127.0.0.1:1"}, False),
        ({"Host": "other.example:{port}", "Origin": "http://other.example:{port}"}, False),
        ({"Host": "localhost.other.example"}, False),
    ],
)
def test_only_its_own_page_is_answered(server, kind, headers, welcome):
    assert get(server.get_port(), **kind, **headers).status == ((101 if kind else 200) if welcome else 403)


def test_the_page_cannot_be_framed_pointed_elsewhere_or_published(server):
    port = server.get_port()
    policy = get(port).headers["Content-Security-Policy"]
    assert "frame-ancestors 'none'" in policy and re.findall(r"\w+://[^; ]+", policy) == [f"ws://127.0.0.1:{port}"]
    assert get(port, "/?websocket=ws://other.example").status == 404
    assert type(server).request_share_url is not type(server).__base__.request_share_url


def test_off_loopback_a_key_is_asked_for():
    key = key_for("0.0.0.0")
    assert not key_for("127.0.0.1") and not key_for("::1") and len(key) > 20
    with serving(key) as server:
        port = server.get_port()
        assert server.url.endswith(f"/?key={key}")
        assert [get(port).status, get(port, "/?key=wrong").status, get(port, **UPGRADE).status] == [403] * 3
        cookie = get(port, f"/?key={key}", Host="robot:{port}").headers["Set-Cookie"].partition(";")[0]
        own = {"Host": "robot:{port}", "Cookie": f"a=b; {cookie}"}
        assert (
            get(port, **own).status == 200 and get(port, **own, **UPGRADE, Origin="http://robot:{port}").status == 101
        )
        assert get(port, **own, **UPGRADE, Origin="http://robot:1").status == 403


def test_a_taken_port_is_named(server):
    with pytest.raises(InputError, match=r"`port`.*in use"):
        listen("127.0.0.1", server.get_port())


def test_what_is_no_result_is_refused(tmp_path, capsys):
    assert main(["view", str(tmp_path), "--port", "0"]) == 1
    assert "neither a scan nor a folder with a scene.json" in capsys.readouterr().err


@pytest.mark.parametrize("corrected", [True, False])
def test_the_command_parses_a_scan_unless_it_was_corrected(folder, corrected):
    if corrected:
        result = Result(folder)
        result.corrections.delete([3])
        result.keep_draft()
    before = (folder / "scene.json").read_bytes()
    command = [sys.executable, "-m", "pointscene_core", "view", folder.with_suffix(".npy"), "--port", "0"]
    command += ["--no-browser", "--model", "pq", "--device", "cpu"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=Path(__file__).parents[2]) as viewer:
        try:
            port = next(found[1] for line in viewer.stdout if (found := re.search(r"//127\.0\.0\.1:(\d+)/ ", line)))
            assert get(int(port)).status == 200
        finally:
            viewer.send_signal(signal.SIGTERM)
        assert ("unsaved edits are in" in viewer.stdout.read()) == corrected
    assert viewer.returncode == 0 and ((folder / "scene.json").read_bytes() == before) == corrected
