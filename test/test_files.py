"""Nothing that a user made is lost, and no two sets of files are mixed, whatever happens to the writer."""

import json
import os
import re
import resource
import signal
import subprocess
import sys
import threading
from itertools import count
from pathlib import Path

import pytest

from pointscene_core import InputError
from pointscene_core.files import settled, write_files, write_named, write_whole
from pointscene_core.files.file_sets import RECORD

MAPS = re.compile(r"map(_\d+)?\.yaml")


def version(mark):
    return dict.fromkeys(("scene.json", "points.ply", "meshes/a.obj", f"map_{mark}.yaml"), str(mark).encode())


def write(folder, mark, **more):
    return write_files(folder, "scene", version(mark), MAPS, **more)


def held(folder, skip=(".", "kept_")):
    names = (str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())
    return {name: (folder / name).read_bytes() for name in names if not name.startswith(skip)}


def hidden(folder):
    return {path.name for path in folder.glob(".*")}


def test_a_set_replaces_its_own_files_and_leaves_all_others(tmp_path, caplog):
    (tmp_path / "notes.txt").write_text("mine")
    write_files(tmp_path, "export", {"scene.xml": b"x"})
    assert write(tmp_path, 1) == write(tmp_path, 2) == {}
    assert held(tmp_path, ".") == version(2) | {"notes.txt": b"mine", "scene.xml": b"x"}
    assert write_files(tmp_path, "export", {"scene.xml": b"y"}) == {}
    assert hidden(tmp_path) == {RECORD} and not caplog.messages


@pytest.mark.parametrize("name", ["scene.json", "meshes/a.obj", "map_1.yaml", "map.yaml"])
def test_a_changed_file_is_kept_with_its_set_and_no_copy_is_overwritten(tmp_path, caplog, name):
    for edit in b"7", b"8":  # of the same size as what was written
        write(tmp_path, 1)
        (tmp_path / name).write_bytes(edit)
        moves = write(tmp_path, 2)
        assert moves[tmp_path / name].read_bytes() == edit
        assert held(tmp_path) == version(2)
    assert held(tmp_path / "kept_1") == version(1) | {name: b"7"}
    assert held(tmp_path / "kept_2") == version(1) | {name: b"8"}
    assert len(caplog.messages) == 2 and Path(name).name in caplog.messages[1] and "kept_2" in caplog.messages[1]


@pytest.mark.parametrize("record", [None, "", "[]", '{"format": 1, "sets": 3}', '{"format": 2}'])
def test_without_a_sound_record_nothing_is_taken_for_unchanged(tmp_path, record):
    write(tmp_path, 1)
    (tmp_path / RECORD).unlink()
    if record is not None:
        (tmp_path / RECORD).write_text(record)
    write(tmp_path, 2)
    assert (held(tmp_path), held(tmp_path / "kept_1")) == (version(2), version(1))


def test_an_input_is_kept_though_it_is_unchanged(tmp_path):
    write(tmp_path, 1)
    assert write(tmp_path, 2, inputs=[tmp_path / "points.ply"])[tmp_path / "points.ply"].read_bytes() == b"1"


def test_links_folders_and_pipes_move_aside_and_links_lead_where_they_did(tmp_path):
    out, mine = tmp_path / "out", tmp_path / "mine"
    write(mine, 1)
    (out / "scene.json").mkdir(parents=True)
    (out / "points.ply").symlink_to("../mine/points.ply")
    (out / "meshes").symlink_to(mine / "meshes")
    (out / "map.yaml").symlink_to("nowhere")
    os.mkfifo(out / "map_2.yaml")
    assert len(write(out, 2)) == 5
    assert (held(out), held(mine)) == (version(2), version(1))
    assert (out / "kept_1/points.ply").resolve() == mine / "points.ply"
    assert (out / "kept_1/meshes").resolve() == mine / "meshes"


def test_nothing_outside_the_folder_is_written_or_removed(tmp_path):
    write(tmp_path, 1)
    sums = json.loads((tmp_path / RECORD).read_text())["sets"]["scene"]
    (tmp_path / "out").mkdir()
    record = {"format": 1, "sets": {"scene": {f"../{name}": value for name, value in sums.items()}}}
    (tmp_path / "out" / RECORD).write_text(json.dumps(record))
    write(tmp_path / "out", 2)
    with pytest.raises(InputError, match="cannot name a file"):
        write_files(tmp_path / "out", "scene", {"../scene.json": b""})
    assert held(tmp_path, (".", "out")) == version(1)


def forked(job):
    """The id of a process that does `job`, and exits with 0 if that succeeds."""
    if pid := os.fork():
        return pid
    try:
        job()
        os._exit(0)
    finally:
        os._exit(1)


def status(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def stopped(job, step, number):
    """Do `job` in a process that is sent a signal at its `step`th use of the file system. Whether it got that far."""

    def run():
        steps = count()

        def watch(event, _):
            if (event == "open" or event.startswith("os.")) and event != "os.kill" and next(steps) == step:
                os.kill(os.getpid(), number)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.addaudithook(watch)
        job()

    return status(forked(run)) != 0


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
class TestProcesses:
    @pytest.mark.parametrize("edit", [{}, {"points.ply": b"mine"}])
    @pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
    def test_a_signal_at_any_step_mixes_and_loses_nothing(self, tmp_path, number, edit):
        old, new, outcomes = version(1) | edit, version(2), set()
        for step in count():
            write(folder := tmp_path / str(step), 1)
            (folder / "points.ply").write_bytes(old["points.ply"])
            if not stopped(lambda: write(folder, 2), step, number):
                break
            left = held(folder)
            assert left.items() <= old.items() or left.items() <= new.items()
            if "scene.json" in left or number == signal.SIGINT:
                assert left in (old, new)
            with settled(folder):
                assert held(folder) in (old, new)
                outcomes.add((left in (old, new), held(folder) == new))
            write(folder, 3)
            assert held(folder) == version(3) and hidden(folder) == {RECORD}
            assert [held(kept) for kept in folder.glob("kept_*")] == [old] * bool(edit)
        assert outcomes == {(True, False), (True, True), (number == signal.SIGINT, True)}

    def test_what_a_user_puts_there_after_a_kill_is_kept(self, tmp_path):
        for step in count():
            write(folder := tmp_path / str(step), 1)
            (folder / "scene.json").write_bytes(b"before")
            if not stopped(lambda: write(folder, 2), step, signal.SIGKILL):
                break
            wanted = {b"after"} | (set() if held(folder).get("scene.json") == b"before" else {b"before"})
            (folder / "scene.json").write_bytes(b"after")
            write(folder, 3)
            assert wanted <= {path.read_bytes() for path in folder.glob("kept_*/scene.json")}
        assert step > 20

    def test_writers_at_once_take_turns_and_a_reader_sees_whole_sets(self, tmp_path):
        write(tmp_path, 0)
        writers = [forked(lambda mark=mark: [write(tmp_path, mark) for _ in range(15)]) for mark in (1, 2, 3)]
        thread = threading.Thread(target=lambda: [write(tmp_path, 4) for _ in range(15)])
        thread.start()
        for _ in range(30):
            with settled(tmp_path):
                assert held(tmp_path, ".") in map(version, range(5))
        thread.join()
        assert [status(pid) for pid in writers] == [0, 0, 0]
        assert held(tmp_path, ".") in map(version, range(1, 5)) and hidden(tmp_path) == {RECORD}

    def test_a_full_disk_leaves_the_old_set(self, tmp_path):
        def overflow():
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
            with pytest.raises(OSError, match="too large"):
                write_files(tmp_path, "scene", {"scene.json": b"2", "points.ply": bytes(2000)})

        write(tmp_path, 1)
        assert status(forked(overflow)) == 0
        assert held(tmp_path) == version(1) and hidden(tmp_path) == {RECORD}


@pytest.mark.parametrize("later", [lambda folder: write_whole(folder / "b", b""), lambda folder: write(folder, 1)])
def test_a_killed_writers_scratch_file_is_removed_and_a_living_ones_is_not(tmp_path, later):
    code = """if True:
        import pathlib, sys
        from pointscene_core.files import write_whole
        sys.addaudithook(lambda event, _: event == "os.rename" and input("written\\n"))
        write_whole(pathlib.Path(sys.argv[1]), b"whole")
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen([sys.executable, "-c", code, tmp_path / "living"], **pipes) as living,
        subprocess.Popen([sys.executable, "-c", code, tmp_path / "killed"], **pipes) as killed,
    ):
        assert living.stdout.readline() == killed.stdout.readline() == "written\n"
        killed.kill()
        killed.wait()
        (tmp_path / ".download.part").touch()
        assert len(list(tmp_path.glob(".*.part"))) == 3
        later(tmp_path)
        living.communicate("\n")
    assert (tmp_path / "living").read_bytes() == b"whole"
    assert hidden(tmp_path) - {RECORD} == {".download.part"}


def test_a_named_file_replaces_only_itself_and_may_be_a_pipe(tmp_path):
    (tmp_path / "a.json").write_text("mine")
    for name, content in ("a.json", b"1"), ("b.json", b"2"), ("a.json", b"3"):
        write_named(tmp_path / name, content)
    assert held(tmp_path, ".") == {"a.json": b"3", "b.json": b"2", "kept_1/a.json": b"mine"}
    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        write_named(tmp_path / "pipe", b"4")
        assert pipe.read() == b"4"
