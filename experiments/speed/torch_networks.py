"""Our networks, layer for layer in PyTorch."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


def mlp(outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Flatten(), nn.Linear(784, 512), nn.ReLU(True), nn.Linear(512, 256), nn.ReLU(True), nn.Linear(256, outputs)
    )


def cnn(outputs: int) -> nn.Module:
    first, second = ([nn.Conv2d(*sizes, 3, padding=1), nn.MaxPool2d(2), nn.ReLU(True)] for sizes in ((1, 32), (32, 64)))
    head = nn.Flatten(), nn.Linear(64 * 7 * 7, 128), nn.ReLU(True), nn.Linear(128, outputs)
    return nn.Sequential(*first, *second, *head)


def normalised(inputs: int, outputs: int, size: int, stride: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs))


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.body = nn.Sequential(
            normalised(inputs, outputs, 3, stride), nn.ReLU(True), normalised(outputs, outputs, 3, 1)
        )
        self.shortcut = normalised(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.body(x).add_(self.shortcut(x)).relu_()


def resnet(stem: list[nn.Module], widths: list[int], outputs: int) -> nn.Module:
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(widths[-1], outputs)
    return nn.Sequential(*stem, *map(Residual, widths[:1] + widths, widths), *head)


def cifar_resnet20_v1(outputs: int) -> nn.Module:
    return resnet([normalised(3, 16, 3, 1)], sorted([16, 32, 64] * 3), outputs)


def resnet18_v1b(outputs: int) -> nn.Module:
    stem = [normalised(3, 64, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)]
    return resnet(stem, sorted([64, 128, 256, 512] * 2), outputs)


class LanguageModel(nn.Module):
    def __init__(self, outputs: int, units: int, layers: int, **unused: Any) -> None:
        super().__init__()
        self.embedding, self.output = nn.Embedding(outputs, units), nn.Linear(units, outputs)
        self.lstm, self.state = nn.LSTM(units, units, layers, batch_first=True), None
        for name, parameter in self.lstm.named_parameters():
            parameter.requires_grad = "bias_hh" not in name

    def forward(self, tokens: Tensor) -> Tensor:
        features, state = self.lstm(self.embedding(tokens), self.state)
        self.state = tuple(part.detach() for part in state)  # type: ignore[assignment]
        return self.output(features)


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.key_value = heads, nn.Linear(width, 2 * width)
        self.query, self.output = nn.Linear(width, width), nn.Linear(width, width)

    def forward(self, x: Tensor, memory: Tensor, visible: Tensor | None) -> Tensor:
        parts = self.query(x), *self.key_value(memory).chunk(2, -1)
        by_head = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts)
        mixed = functional.scaled_dot_product_attention(*by_head, visible, is_causal=visible is None)
        return self.output(mixed.transpose(1, 2).flatten(2))


def rms(x: Tensor) -> Tensor:
    return functional.rms_norm(x, x.shape[-1:])


class Layer(nn.Module):
    def __init__(self, width: int, heads: int, hidden: int, dropout: float, decodes: bool) -> None:
        super().__init__()
        self.own, self.source = Attention(width, heads), Attention(width, heads) if decodes else None
        self.dense = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, width))
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, visible: Tensor, memory: Tensor | None) -> Tensor:
        x = x + self.dropout(self.own(normed := rms(x), normed, None if self.source else visible))
        if self.source:
            x = x + self.dropout(self.source(rms(x), memory, visible))
        return x + self.dropout(self.dense(rms(x)))


class Transformer(nn.Module):
    def __init__(self, outputs: int, encoder_layers: int, decoder_layers: int, **sizes: Any) -> None:
        super().__init__()
        self.embedding, self.dropout = nn.Embedding(outputs, width := sizes["width"]), nn.Dropout(sizes["dropout"])
        nn.init.normal_(self.embedding.weight, std=width**-0.5)
        self.encoder = nn.ModuleList(Layer(**sizes, decodes=False) for _ in range(encoder_layers))
        self.decoder = nn.ModuleList(Layer(**sizes, decodes=True) for _ in range(decoder_layers))
        angles = torch.outer(torch.arange(256.0), 10_000 ** -torch.linspace(0, 1, width // 2))
        self.positions = torch.cat([angles.sin(), angles.cos()], 1)

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        visible, memory = (source != 0)[:, None, None], None
        for tokens, layers in (source, self.encoder), (target, self.decoder):
            x = self.dropout(
                self.embedding(tokens) * self.embedding.embedding_dim**0.5 + self.positions[: tokens.shape[1]]
            )
            for layer in layers:
                x = layer(x, visible, memory)
            memory = rms(x)
        return functional.linear(memory, self.embedding.weight)


NETWORKS: dict[str, Any] = {function.__name__: function for function in (mlp, cnn, cifar_resnet20_v1, resnet18_v1b)}
NETWORKS.update(lstm=LanguageModel, transformer=Transformer)
