"""The AUC-margin loss and its optimiser (Yuan et al., 2021), as libauc 1.1.8 has them.

Later versions of that library have other defaults, and it would bring in torchvision.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import nn


class AUCMargin(nn.Module):
    """With scores s, labels y, the positive rate p, and E the mean over the whole batch:

        (1−p) E[(s−a)² y] + p E[(s−b)² (1−y)] + 2α (p(1−p) + E[p s (1−y) − (1−p) s y]) − p(1−p) α²

    a and b are minimised like weights. α is maximised, by `ascend`.
    """

    alpha: torch.Tensor

    def __init__(self, positive_rate: float) -> None:
        super().__init__()
        self.positive_rate = positive_rate
        self.a, self.b = nn.Parameter(torch.zeros(())), nn.Parameter(torch.zeros(()))
        self.register_buffer("alpha", torch.zeros(()))

    def forward(self, scores: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        p = self.positive_rate
        positive, negative = (1 - p) * labels, p * (1 - labels)
        spread = (positive * (scores - self.a) ** 2 + negative * (scores - self.b) ** 2).mean()
        shortfall = p * (1 - p) + ((negative - positive) * scores).mean()
        return spread + 2 * self.alpha * shortfall - p * (1 - p) * self.alpha**2

    @torch.no_grad()
    def ascend(self, rate: float) -> None:
        self.alpha.add_(1 + self.b - self.a - self.alpha, alpha=2 * rate).clamp_(0, 999)

    @torch.no_grad()
    def reset_parameters(self) -> None:
        for scalar in (self.a, self.b, self.alpha):
            scalar.zero_()


class PESG(torch.optim.Optimizer):
    """θ ← θ − lr (clip(∇θ, −1, 1) + (θ − θ_ref) / γ + weight_decay θ), and then the loss's step in α.

    `parameters` must include the loss's. θ_ref starts as N(0, 0.01²) noise.
    """

    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
        loss: AUCMargin,
        lr: float,
        gamma: float,
        weight_decay: float,
    ) -> None:
        super().__init__(parameters, {"lr": lr, "gamma": gamma, "weight_decay": weight_decay})
        self.loss = loss

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for theta in group["params"]:
            if theta.grad is None:
                continue
            state = self.state[theta]
            if not state:
                state["reference"] = torch.randn_like(theta) * 0.01
                state["total"], state["step"] = torch.zeros_like(theta), torch.zeros((), device="cpu")
            change = theta.grad.clamp(-1, 1).sub_(state["reference"], alpha=1 / group["gamma"])
            change.add_(theta, alpha=1 / group["gamma"] + group["weight_decay"])
            theta.sub_(change, alpha=group["lr"])
            state["total"] += theta
            state["step"] += 1
        self.loss.ascend(group["lr"])

    def restart(self) -> None:
        """Sets θ_ref to the mean of θ over the steps since the last restart."""
        for state in self.state.values():
            if state["step"]:
                state["reference"] = state["total"] / float(state["step"])
                state["total"].zero_()
                state["step"].zero_()
