"""AdamW and Muon with a schedule, gradient clipping, and a step that leaves the weights alone if it is not finite.

Nothing here reads a device value on the host, so a step can be part of a CUDA graph.
"""

import math
from collections import defaultdict

import torch
from torch import Tensor, distributed, nn

from pointscene_core.ops.backend import prefers_bfloat16
from pointscene_core.training.recipe import Optimiser
from pointscene_core.training.transfer import CLASS_LAYER

DECODER = ("decoder.", "project_")
MOMENTUM = 0.95
HIDDEN = 32  # layers this wide on both sides count as hidden


def rate_at(settings: Optimiser, progress: float) -> float:
    """The share of the peak rate, at `progress` from 0 to 1."""
    if progress < settings.warm_up:
        return 0.02 + 0.98 * progress / settings.warm_up
    if settings.decay == "cosine":
        return (1 + math.cos(math.pi * (progress - settings.warm_up) / (1 - settings.warm_up))) / 2
    return min(1.0, (1 - progress) / 0.7)


class Stepper:
    """Updates the trainable parameters of a network from their gradients."""

    def __init__(self, network: nn.Module, settings: Optimiser) -> None:
        self.settings = settings
        named = {name: p for name, p in network.named_parameters() if p.requires_grad}
        self.parameters = list(named.values())
        device = self.parameters[0].device
        groups: dict[tuple[float, bool], list[Tensor]] = defaultdict(list)
        self.matrices: dict[tuple[float, int, int], list[Tensor]] = defaultdict(list)
        for name, parameter in named.items():
            own = settings.class_rate if CLASS_LAYER in name else name.startswith(DECODER) and settings.decoder_rate
            rate = own or settings.rate
            if settings.muon and parameter.ndim in (2, 3) and min(parameter.shape[-2:]) >= HIDDEN:
                self.matrices[rate, parameter.shape[:-1].numel(), parameter.shape[-1]].append(parameter)
            else:
                groups[rate, parameter.ndim > 1].append(parameter)
        self.rates = {key[0]: torch.zeros((), device=device) for key in (*groups, *self.matrices)}
        self.momenta = {key: torch.zeros(len(group), *key[1:], device=device) for key, group in self.matrices.items()}
        self.adam = torch.optim.AdamW(
            [
                {"params": group, "lr": self.rates[rate], "weight_decay": settings.weight_decay * decays}
                for (rate, decays), group in groups.items()
            ],
            betas=settings.betas,
            fused=True,
            capturable=device.type == "cuda",
        )
        self.step(torch.tensor(math.nan, device=device))  # a skipped step, which makes AdamW create its state

    def schedule(self, progress: float) -> None:
        share, final = rate_at(self.settings, progress), self.settings.final_rate
        for peak, rate in self.rates.items():
            rate.fill_(final + share * (peak - final))

    def state(self) -> dict[str, Tensor]:
        """The live tensors that a checkpoint holds."""
        adam = [self.adam.state[p] for group in self.adam.param_groups for p in group["params"]]
        return {f"adam.{row}.{name}": value for row, state in enumerate(adam) for name, value in state.items()} | {
            f"muon.{row}": momentum for row, momentum in enumerate(self.momenta.values())
        }

    @torch.no_grad()
    def step(self, loss: Tensor) -> Tensor:
        """Apply and clear the gradients of `loss`, averaged over processes. Returns whether the step was taken."""
        gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in self.parameters]
        flat = torch.cat([*(gradient.flatten() for gradient in gradients), 0 * loss.float()[None]])
        if distributed.is_initialized():
            distributed.all_reduce(flat)
            flat /= distributed.get_world_size()
        norm = flat.norm()
        finite = norm.isfinite()
        flat = torch.where(finite, flat * (self.settings.clip / (norm + 1e-6)).clamp(max=1), 0.0)
        for parameter, gradient in zip(
            self.parameters, flat[:-1].split([p.numel() for p in self.parameters]), strict=True
        ):
            parameter.grad = gradient.view_as(parameter)
        self.adam.grad_scale, self.adam.found_inf = None, (~finite).float()  # type: ignore[attr-defined]
        self.adam.step()
        for key, group in self.matrices.items():
            self._muon(group, self.momenta[key], self.rates[key[0]] * finite)
        for parameter in self.parameters:
            parameter.grad = None
        return finite

    def _muon(self, group: list[Tensor], momentum: Tensor, rate: Tensor) -> None:
        """Jordan et al.'s Muon on matrices of one shape, scaled so that it shares AdamW's rate."""
        gradient = torch.stack([p.grad for p in group]).view_as(momentum)  # type: ignore[misc]
        update = gradient.lerp_(momentum.lerp_(gradient, 1 - MOMENTUM), MOMENTUM)
        tall = update.shape[1] > update.shape[2]
        x = update / (update.norm(dim=(1, 2), keepdim=True) + 1e-12)
        x = x.bfloat16() if prefers_bfloat16(x.device) else x
        x = x.mT if tall else x
        for _ in range(5):  # Newton-Schulz: pushes every singular value towards 1
            gram = x @ x.mT
            x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
        update = (x.mT if tall else x).float().contiguous() * (0.2 * max(x.shape[1:]) ** 0.5 * rate)
        torch._foreach_mul_(group, 1 - self.settings.weight_decay * rate)
        torch._foreach_sub_(group, [change.view_as(p) for change, p in zip(update, group, strict=True)])
