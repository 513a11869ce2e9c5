"""The row transformer: one token per row, as in the first TabPFN.

It costs a fraction of the cell transformer, but a row's columns have fixed places in its token.
"""

from torch import Tensor, nn

from pfnkit.nn.cells import Attention, Memory, mlp


class RowTransformer(nn.Module):
    def __init__(self, width: int, heads: int, mlp_width: int, blocks: int) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(_Block(width, heads, mlp_width) for _ in range(blocks))
        self.norm = nn.LayerNorm(width)

    def forward(self, tokens: Tensor, n: int, memory: Memory | None = None) -> Tensor:
        """Tokens (B, n + m, width). Only the first n are attended to, and in no order."""
        for block in self.blocks:
            tokens = block(tokens, n, memory)
        return self.norm(tokens)

    def hidden_matrices(self) -> list[Tensor]:
        return [parameter for parameter in self.blocks.parameters() if parameter.ndim == 2]


class _Block(nn.Module):
    def __init__(self, width: int, heads: int, mlp_width: int) -> None:
        super().__init__()
        self.attention = Attention(width, heads)
        self.norm, self.mlp = nn.LayerNorm(width), mlp(width, mlp_width, width)
        for last in (self.attention.out, self.mlp[-1]):
            for parameter in last.parameters():
                parameter.data *= 0.1  # so that the rows' values reach the head from the start

    def forward(self, tokens: Tensor, n: int, memory: Memory | None) -> Tensor:
        tokens = tokens + self.attention(tokens[:, None], n, memory)[:, 0]
        return tokens + self.mlp(self.norm(tokens))
