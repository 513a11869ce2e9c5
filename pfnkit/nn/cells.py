"""The cell transformer: one token per cell of a table, with y as its last column.

Each pre-norm block attends across a row's cells, then down each column, then applies an MLP. Only
context rows are keys down a column, so query rows affect neither the context nor each other. There
is no positional encoding, so the tokens follow any reordering of the rows or the x columns.

Axes: B tables, n context rows, m query rows, p columns of x.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

# The context's keys and values in each attention. Given an empty one, a transformer fills it. Given
# it again, it takes query rows alone, and answers as if the context were in front of them.
Memory = dict[nn.Module, tuple[Tensor, Tensor]]


class CellTransformer(nn.Module):
    """With `checkpointing`, the backward pass recomputes each block in place of storing it."""

    def __init__(
        self, width: int, heads: int, mlp_width: int, blocks: int, checkpointing: bool = False
    ) -> None:
        super().__init__()
        self.embed_x, self.embed_y = _embedding(width), _embedding(width)
        self.blocks = nn.ModuleList(Block(width, heads, mlp_width) for _ in range(blocks))
        self.norm, self.checkpointing = nn.LayerNorm(width), checkpointing

    def forward(
        self,
        x: Tensor,
        y_context: Tensor,
        columns: Tensor | None = None,
        labels: Tensor | None = None,
        memory: Memory | None = None,
    ) -> Tensor:
        """Tokens (B, n + m, p + 1, width) for x (B, n + m, p) and y_context (B, n), of order 1.

        `columns` (p, width) is added to the x tokens, for a prior whose columns have roles, and
        `labels` (B, n + m, width) to the y tokens, for an outcome that is no number.
        """
        is_empty, n = y_context.shape[1] == 0, 0 if memory else y_context.shape[1]
        level = x.new_zeros(len(x), 1) if is_empty else y_context.mean(1, keepdim=True)
        y = torch.cat([y_context[:, :n], level.expand(-1, x.shape[1] - n)], 1)
        with torch.autocast(x.device.type, enabled=False):  # bf16 would round the data to 8 bits
            cells = self.embed_x(x[..., None]) + (0 if columns is None else columns)
            targets = self.embed_y(y[..., None]) + (0 if labels is None else labels)
            tokens = torch.cat([cells, targets[:, :, None]], 2)
        recompute = self.checkpointing and torch.is_grad_enabled()
        for block in self.blocks:
            inputs = tokens, n, memory
            tokens = (
                checkpoint(block, *inputs, use_reentrant=False) if recompute else block(*inputs)
            )
        return self.norm(tokens)

    def hidden_matrices(self) -> list[Tensor]:
        return [parameter for parameter in self.blocks.parameters() if parameter.ndim == 2]


class Block(nn.Module):
    def __init__(self, width: int, heads: int, mlp_width: int) -> None:
        super().__init__()
        self.across, self.down = Attention(width, heads), Attention(width, heads)
        self.norm, self.mlp = nn.LayerNorm(width), mlp(width, mlp_width, width)
        for last in (self.across.out, self.down.out, self.mlp[-1]):
            for parameter in last.parameters():
                parameter.data *= 0.1  # so that the cells' values reach the heads from the start

    def forward(self, tokens: Tensor, n: int, memory: Memory | None = None) -> Tensor:
        tokens = tokens + self.across(tokens, keys=tokens.shape[2])
        tokens = tokens + self.down(tokens.transpose(1, 2), n, memory).transpose(1, 2)
        return tokens + self.mlp(self.norm(tokens))


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.norm = heads, nn.LayerNorm(width)
        # Apart, because Muon orthogonalizes each on its own.
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))

    def forward(self, tokens: Tensor, keys: int, memory: Memory | None = None) -> Tensor:
        """Along the third axis of (B, groups, length, width), to its first `keys` entries."""
        flat = self.norm(tokens).flatten(0, 1)
        q, memory = self._by_head(self.query(flat)), {} if memory is None else memory
        if self not in memory:
            k, v = (self._by_head(layer(flat[:, :keys])) for layer in (self.key, self.value))
            memory[self] = k, v
        k, v = memory[self]
        # An empty context has nothing to say, and not every kernel takes one.
        heard = F.scaled_dot_product_attention(q, k, v) if k.shape[2] else torch.zeros_like(q)
        return self.out(heard.transpose(1, 2).reshape(tokens.shape))

    def _by_head(self, part: Tensor) -> Tensor:
        return part.unflatten(-1, (self.heads, -1)).transpose(1, 2)


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.GELU(), nn.Linear(hidden, outputs))


def _embedding(width: int) -> nn.Linear:
    """Each channel starts as the value or as a constant, so products of tokens are monomials."""
    layer = nn.Linear(1, width)
    sign = torch.tensor([1.0, -1.0]).repeat(width)[:width]
    carries_value = (torch.randperm((width + 1) // 2) % 2 == 0).repeat_interleave(2)[:width]
    layer.weight.data = (sign * carries_value)[:, None]
    layer.bias.data = sign * ~carries_value
    return layer
