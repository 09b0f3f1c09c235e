"""Fixtures that several test files share. ROS is imported only by the tests that ask for it."""

import itertools
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

import pointscene_core  # noqa: F401 (it sets up OpenMP, before PyTorch is imported)

# isort: split
import torch

from pointscene_core.ops import backend

CUDA = torch.cuda.is_available()
if not CUDA:
    os.environ["TRITON_INTERPRET"] = "1"  # Triton reads it on import, which any test may cause
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
if os.environ.get("ROS_DISTRO") == "humble":  # It has no discovery range.
    os.environ["ROS_LOCALHOST_ONLY"] = "1"
os.environ["ROS_DOMAIN_ID"] = str(1 + os.getpid() % 100)
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"

PATIENCE = 180.0  # seconds: enough for a first start, which compiles, on a busy machine
_namespaces = (f"/test_{os.getpid()}_{number}" for number in itertools.count())


@pytest.fixture(params=["cpu", "interpreted", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request, monkeypatch):
    """Where the tuned kernels run. Without a GPU, Triton's interpreter runs the GPU's kernels on CPU tensors."""
    if request.param == "cuda" and not CUDA:
        pytest.skip("needs a CUDA device")
    if request.param == "interpreted":
        if CUDA or not backend.installed("triton"):
            pytest.skip("the interpreter stands in only where there is Triton but no GPU")
        from triton.runtime import interpreter

        patch, family = interpreter._patch_lang_tensor, backend.family

        def patch_for_new_numpy(tensor, scope):  # Triton 3.6 calls int() on a 1-D array, which NumPy 2.4 refuses
            patch(tensor, scope)
            scope.set_attr(tensor, "__index__", lambda self: self.handle.data.item())

        monkeypatch.setattr(interpreter, "_patch_lang_tensor", patch_for_new_numpy)
        monkeypatch.setattr(backend, "family", lambda device: family(device).replace("cpu", "gpu"))
    return "cuda" if request.param == "cuda" else "cpu"


@pytest.fixture(scope="session")
def scans():
    """The folder of real scans, which is not part of the repository."""
    folder = Path(__file__).parents[1] / "../shared/scans"
    if not folder.is_dir():
        pytest.skip("the real scans are not beside this checkout")
    return folder.resolve()


@pytest.fixture(scope="session")
def simulator():
    from pointscene_core.data.simulator import Simulator

    return Simulator()


@pytest.fixture(scope="session")
def furnished_seeds(simulator):
    """Seeds of three single rooms with plenty in them."""
    single = (s for s in range(200) if len((plan := simulator.stage(s).plan).rooms) == 1 and not plan.is_tile)
    return list(itertools.islice((s for s in single if len(simulator.room(s, "headset").boxes) >= 10), 3))


@pytest.fixture(scope="session")
def furnished_points(simulator, furnished_seeds):
    return simulator.room(furnished_seeds[0], "headset").points


class Graph:
    """A namespace in which a test starts the installed nodes as processes, and talks to them over DDS."""

    def __init__(self, folder):
        import rclpy
        from diagnostic_msgs.msg import DiagnosticArray
        from rclpy.executors import SingleThreadedExecutor
        from rclpy.signals import SignalHandlerOptions

        self.namespace, self._folder, self._logs = next(_namespaces), folder, {}
        self._context = rclpy.Context()
        rclpy.init(args=[], context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        self.node = rclpy.create_node("tester", namespace=self.namespace, context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self._statuses = []
        self.node.create_subscription(DiagnosticArray, "/diagnostics", lambda a: self._statuses.extend(a.status), 100)

    def start(self, executable, remap=(), **parameters):
        from ament_index_python.packages import get_package_prefix

        program = Path(get_package_prefix("pointscene_ros")) / "lib/pointscene_ros" / executable
        settings = [word for name, value in parameters.items() for word in ("-p", f"{name}:={value}")]
        rules = [word for rule in (f"__ns:={self.namespace}", *remap) for word in ("-r", rule)]
        return self.run([program, "--ros-args", *rules, *settings])

    def run(self, command):
        path = self._folder / f"{len(list(self._folder.glob('*.log')))}.log"
        with path.open("w") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self._folder, start_new_session=True)
        self._logs[process] = path
        return process

    def log(self, process):
        return self._logs[process].read_text()

    def interrupt(self, process):
        """Press Ctrl-C, and return the exit status."""
        os.killpg(process.pid, signal.SIGINT)
        return process.wait(PATIENCE)

    def kill(self, process):
        os.killpg(process.pid, signal.SIGKILL)
        process.wait(PATIENCE)
        del self._logs[process]

    def until(self, condition, each_second=lambda: None):
        """Spin until `condition` gives something true, and return that."""
        start, repeats = time.monotonic(), 0
        while not (result := condition()):
            waited = time.monotonic() - start
            if waited > PATIENCE or any(process.poll() for process in self._logs):
                logs = "\n".join(self.log(process)[-2000:] for process in self._logs)
                pytest.fail(f"waited in vain; the last status was {self._statuses[-1:]}, and the nodes wrote:\n{logs}")
            if waited >= repeats:
                repeats += 1
                each_second()
            self._executor.spin_once(timeout_sec=0.02)
        return result

    def spin(self, seconds):
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end)

    def listen(self, kind, topic):
        """A list that grows by each message of a latched topic."""
        from pointscene_ros.output import LATCHED

        received = []
        self.node.create_subscription(kind, topic, received.append, LATCHED)
        return received

    def publisher(self, kind, topic, qos=10):
        """A publisher that a subscriber has matched."""
        publisher = self.node.create_publisher(kind, topic, qos)
        self.until(publisher.get_subscription_count)
        return publisher

    def call(self, kind, service, **fields):
        client = self.node.create_client(kind, service)
        self.until(client.service_is_ready)
        future = client.call_async(kind.Request(**fields))
        self.until(future.done)
        self.node.destroy_client(client)
        return future.result()

    def status(self, node, saying="", each_second=lambda: None):
        """The next diagnostic status of a node whose message holds `saying`, and its values as a dict."""
        seen, name = len(self._statuses), f"{self.namespace}/{node}"
        found = self.until(
            lambda: next((s for s in self._statuses[seen:] if s.name == name and saying in s.message), None),
            each_second,
        )
        return found, {pair.key: pair.value for pair in found.values}

    def close(self):
        """Every node that still runs must end cleanly on SIGINT."""
        try:
            for process in [process for process in self._logs if process.poll() is None]:
                assert self.interrupt(process) == 0, self.log(process)
                assert "Traceback" not in self.log(process), self.log(process)
        finally:
            for process in [process for process in self._logs if process.poll() is None]:
                os.killpg(process.pid, signal.SIGKILL)
            self._executor.shutdown()
            self.node.destroy_node()
            self._context.shutdown()


@pytest.fixture
def graph(tmp_path):
    graph = Graph(tmp_path)
    yield graph
    graph.close()


@pytest.fixture(scope="module")
def module_graph(tmp_path_factory):
    graph = Graph(tmp_path_factory.mktemp("nodes"))
    yield graph
    graph.close()
