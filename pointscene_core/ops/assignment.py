"""Optimal one-to-one matching of targets to queries, for a batch of problems."""

import numpy as np
import torch
from torch import Tensor

from pointscene_core.ops import backend

WORST_COST = 1e6


def assign(cost: Tensor, counts: Tensor) -> Tensor:
    """Give each of the first counts[p] targets of cost [P, T, Q] its own query, at the least total cost.

    Returns long [P, T], -1 for the other targets and for those past the first Q. Costs are clamped to +-WORST_COST,
    and NaN is the worst. Only the Triton back end can be captured in a CUDA graph: the others call SciPy.
    """
    cost = cost.detach().float().nan_to_num(WORST_COST).clamp(-WORST_COST, WORST_COST).contiguous()
    counts = counts.clamp(0, min(cost.shape[1:]))
    if backend.family(cost.device) == "gpu" and cost.numel():
        return backend.kernels("assignment", cost.device).assign(cost, counts)

    from scipy.optimize import linear_sum_assignment

    queries = np.full(cost.shape[:2], -1, np.int64)
    for problem, (matrix, count) in enumerate(zip(cost.cpu().numpy(), counts.tolist(), strict=True)):
        queries[problem, :count] = linear_sum_assignment(matrix[:count])[1]
    return torch.from_numpy(queries).to(cost.device)
