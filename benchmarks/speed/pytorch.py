"""The baselines in PyTorch, on the GPU if there is one."""

from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from .race import Draw

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# JAX multiplies in TF32 on recent GPUs too.
torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.benchmark = True


def mlp(features: int, width: int, outputs: int) -> nn.Module:
    hidden = [nn.Linear(fan_in, width) for fan_in in (features, width, width)]
    return nn.Sequential(
        *(part for layer in hidden for part in (layer, nn.ReLU(True))), nn.Linear(width, outputs)
    )


class _Block(nn.Module):
    def __init__(self, fan_in: int, channels: int, stride: int) -> None:
        super().__init__()
        first, second = _conv(fan_in, channels, 3, stride), _conv(channels, channels)
        self.body = nn.Sequential(_activation(fan_in), first, _activation(channels), second)
        is_reshaped = stride > 1 or fan_in != channels
        self.shortcut = _conv(fan_in, channels, 1, stride) if is_reshaped else nn.Identity()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.shortcut(x) + self.body(x)


def _activation(channels: int) -> nn.Module:
    return nn.Sequential(nn.BatchNorm2d(channels), nn.ReLU(True))


def _conv(fan_in: int, channels: int, size: int = 3, stride: int = 1) -> nn.Module:
    layer = nn.Conv2d(fan_in, channels, size, stride, size // 2, bias=False)
    nn.init.xavier_uniform_(layer.weight, gain=2**0.5)
    return layer


def wide_resnet(depth: int, width: int, outputs: int) -> nn.Module:
    layers, fan_in = [_conv(3, 16)], 16
    for stage, block in np.ndindex(3, (depth - 4) // 6):
        channels = 16 * width * 2**stage
        layers.append(_Block(fan_in, channels, 2 if stage and not block else 1))
        fan_in = channels
    head = _activation(fan_in), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(fan_in, outputs)
    return nn.Sequential(*layers, *head).to(memory_format=torch.channels_last)


def train_each(
    build: Callable[[], nn.Module], rate: float, batch_size: int, epochs: int, draw: Draw
) -> np.ndarray:
    """The test error at each noise level. Like a profile, it scores the training set too."""
    x, x_test = (
        torch.as_tensor(part, dtype=torch.float32, device=DEVICE) for part in (draw.x, draw.x_test)
    )
    if x.ndim == 4:  # a view, which leaves the channels last in memory
        x, x_test = x.permute(0, 3, 1, 2), x_test.permute(0, 3, 1, 2)
    errors = []
    for y in torch.as_tensor(draw.labels[0], device=DEVICE):
        torch.manual_seed(0)
        network = build().to(DEVICE)
        optimiser = torch.optim.Adam(network.parameters(), rate, fused=True)
        for _ in range(epochs):
            for rows in torch.randperm(len(x), device=DEVICE).split(batch_size):
                optimiser.zero_grad()
                nn.functional.cross_entropy(network(x[rows]), y[rows]).backward()
                optimiser.step()
        network.eval()
        with torch.inference_mode():
            blocks = torch.cat([x_test, x]).split(128 if x.ndim == 4 else 1024)
            classes = torch.cat([network(block) for block in blocks]).argmax(1).cpu().numpy()
        errors.append(np.mean(classes[: len(x_test)] != draw.y_test))
    return np.array([errors])


def laplace_profile(bandwidth: float, draw: Draw) -> np.ndarray:
    """One Gram matrix, one Cholesky factor for all sizes, and all noise levels as columns."""
    x, x_test, y_test = (
        torch.as_tensor(part, dtype=torch.float64, device=DEVICE)
        for part in (draw.x, draw.x_test, draw.y_test)
    )
    gram = torch.cdist(x, x).fill_diagonal_(0).div_(-bandwidth).exp_()
    cross, risks = torch.cdist(x_test, x).div_(-bandwidth).exp_(), []
    factor = torch.linalg.cholesky_ex(gram).L
    for labels in draw.labels:
        y, n = torch.as_tensor(labels.T, device=DEVICE), labels.shape[1]
        weights = torch.cholesky_solve(y, factor[:n, :n])
        risks.append((cross[:, :n] @ weights - y_test[:, None]).square().mean(0))
    return torch.stack(risks).cpu().numpy()
