"""The training loop."""

import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor, distributed, nn
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from pointscene_core.errors import InputError
from pointscene_core.ops.backend import family, prefers_bfloat16
from pointscene_core.training.checkpoint import Progress, checkpoint_path, resume, write_checkpoint
from pointscene_core.training.optimiser import Stepper
from pointscene_core.training.recipe import Recipe
from pointscene_core.training.task import Task

LOG_STEPS = 20
STEPS_BEFORE_GRAPH = 3
HOPELESS = 10  # logs in a row in which every step was skipped


def train(name: str, task: Task, recipe: Recipe, out: Path) -> dict[str, float]:
    """Train until the recipe's steps or minutes are up, going on from `out`'s checkpoint. Returns the last scores."""
    stepper, checkpoint = Stepper(task.network, recipe.optimiser), checkpoint_path(out, name)
    state = {**task.network.state_dict(), **stepper.state()}
    done, step = resume(checkpoint, recipe, state), Step(task, stepper)
    rank = distributed.get_rank() if distributed.is_initialized() else 0
    if done.steps and rank == 0:
        fate = "goes on from" if done.share(recipe) < 1 else "is over, so nothing more is learnt; it ended at"
        print(f"the run in {checkpoint} {fate} step {done.steps}", file=sys.stderr)
    log = SummaryWriter(out / "tensorboard" / name, purge_step=done.steps + 1) if rank == 0 else None
    bar = tqdm(total=100, initial=100 * done.share(recipe), disable=rank > 0, mininterval=2, bar_format=_BAR)
    began, first, saved, stalled = time.monotonic() - done.seconds, done, done.seconds, 0

    def save(scored: bool = True) -> dict[str, float]:
        if log is None:
            return {}
        write_checkpoint(checkpoint, recipe, state, done)
        task.save(out)
        scores = task.validate() if scored else {}
        set_training(task.network, recipe)
        for key, value in scores.items():
            log.add_scalar(f"validation/{key}", value, done.steps)
        return scores

    set_training(task.network, recipe)
    with _deferred_interrupt() as interrupted:
        while (share := done.share(recipe)) < 1 and not interrupted.is_set():
            torch.manual_seed(hash((recipe.seed, done.steps, rank)) % 2**63)  # a resumed run draws the same
            stepper.schedule(share)
            task.prepare(share)
            step()
            if step.graphed and step.calls <= STEPS_BEFORE_GRAPH + 1:  # compiling must not use up the run's minutes
                began = time.monotonic() - done.seconds - 1e-3
            done = Progress(done.steps + 1, _agreed(time.monotonic() - began, step.device))
            if done.steps % LOG_STEPS == 0 or done.share(recipe) >= 1:
                means = step.means()
                stalled = stalled + 1 if means["skipped"] == 1 else 0
                if stalled == HOPELESS:
                    raise InputError("the loss is no longer finite; the last checkpoint is sound: lower optimiser.rate")
                speed = recipe.batch * (done.steps - first.steps) / (done.seconds - first.seconds)
                bar.set_postfix_str(
                    f"step {done.steps}, loss {means['total']:.3f}, {speed:.1f} samples/s", refresh=False
                )
                for key, value in means.items() if log else ():
                    log.add_scalar(f"loss/{key}", value, done.steps)  # type: ignore[union-attr]
            bar.update(100 * min(done.share(recipe), 1) - bar.n)
            if done.seconds - saved >= 60 * recipe.checkpoint_minutes and done.share(recipe) < 1:
                if scores := save():
                    bar.write(f"step {done.steps}: " + ", ".join(f"{key} {value:.1f}" for key, value in scores.items()))
                saved = _agreed(time.monotonic() - began, step.device)  # a slow validation must leave time to train
    bar.close()
    scores = save(scored=not interrupted.is_set())
    if log:
        log.close()
    if interrupted.is_set():
        print(f"saved at step {done.steps}: the same command goes on from there", file=sys.stderr)
        raise KeyboardInterrupt
    return scores


_BAR = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Ctrl-C sets the event, so that the step can end and be saved; a second one interrupts as usual.

    Several processes would not agree on the step to stop at, so they stop at once.
    """
    event, usual = threading.Event(), signal.getsignal(signal.SIGINT)
    if distributed.is_initialized() or threading.current_thread() is not threading.main_thread() or not callable(usual):
        yield event
        return

    def defer(*_: object) -> None:
        event.set()
        signal.signal(signal.SIGINT, usual)

    signal.signal(signal.SIGINT, defer)
    try:
        yield event
    finally:
        signal.signal(signal.SIGINT, usual)


def set_training(network: nn.Module, recipe: Recipe) -> None:
    for layer in network.train().modules():
        if isinstance(layer, nn.BatchNorm1d) and recipe.init and recipe.keep_norms:
            layer.eval()


def _agreed(seconds: float, device: torch.device) -> float:
    """The first process's clock, so that all take the same steps."""
    if not distributed.is_initialized():
        return seconds
    clock = torch.tensor(seconds, device=device)
    distributed.broadcast(clock, 0)
    return clock.item()


class Step:
    """Forward, backward and update. On one GPU, all of it becomes one CUDA graph after a few plain steps."""

    def __init__(self, task: Task, stepper: Stepper) -> None:
        self.task, self.stepper, self.device = task, stepper, stepper.parameters[0].device
        self.statistics = [b for name, b in task.network.named_buffers() if ".running_" in name]
        self.sums: dict[str, Tensor] = {}
        self.calls = self.logged = 0
        self.run: Callable[[], None] = self._run
        self.graphed = family(self.device) == "gpu" and not distributed.is_initialized()

    def __call__(self) -> None:
        if self.graphed and self.calls == STEPS_BEFORE_GRAPH:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, stream=torch.cuda.current_stream(), capture_error_mode="thread_local"):
                self._run()
            self.run = graph.replay
        self.run()
        self.calls += 1

    def means(self) -> dict[str, float]:
        """The mean losses, and the share of skipped steps, since the last call."""
        sums = dict(zip(self.sums, torch.stack(list(self.sums.values())).tolist(), strict=True))
        torch._foreach_zero_(list(self.sums.values()))
        steps, self.logged = self.calls - self.logged, self.calls
        taken = max(steps - sums["skipped"], 1)
        return {name: value / (steps if name == "skipped" else taken) for name, value in sums.items()}

    def _run(self) -> None:
        before = torch.cat(self.statistics) if self.statistics else None
        with torch.autocast(self.device.type, torch.bfloat16, prefers_bfloat16(self.device), cache_enabled=False):
            losses = self.task.losses()
        total = torch.stack([loss.float() for loss in losses.values()]).sum()
        total.backward()
        taken = self.stepper.step(total.detach())
        with torch.no_grad():
            if before is not None:  # a forward pass that was not finite has spoilt BatchNorm's running statistics
                kept = torch.where(taken, torch.cat(self.statistics), before)
                torch._foreach_copy_(self.statistics, kept.split([len(b) for b in self.statistics]))
            values = {name: torch.where(taken, loss, 0.0) for name, loss in {"total": total, **losses}.items()}
            for name, value in {**values, "skipped": ~taken}.items():
                if name not in self.sums:
                    self.sums[name] = torch.zeros((), device=self.device)
                self.sums[name] += value
