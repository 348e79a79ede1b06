"""The transformer layer that published networks share."""

from torch import Tensor, nn


class TransformerLayer(nn.Module):
    """Self-attention and a two-layer perceptron, each after a layer norm and with a shortcut.

    It maps (batch, tokens, width) to the same shape. Attention is written out as matrix products,
    because `vmap` would run torch's fused kernels one stacked fold at a time.
    """

    def __init__(self, width: int, heads: int, projection_bias: bool) -> None:
        super().__init__()
        self.heads, inner = heads, width // heads * heads
        self.project = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 3 * inner, bias=projection_bias)
        )
        self.merge = nn.Linear(inner, width)
        self.perceptron = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        projected = self.project(tokens).unflatten(2, (3, self.heads, -1))
        queries, keys, values = projected.permute(2, 0, 3, 1, 4).unbind()
        attention = (queries @ keys.mT * keys.shape[-1] ** -0.5).softmax(-1)
        tokens = tokens + self.merge((attention @ values).transpose(1, 2).flatten(2))
        return tokens + self.perceptron(tokens)
