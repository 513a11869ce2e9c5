"""The pair network: from a table's raw rows to an answer for each column and each pair of columns.

Rows stay narrow, and the wide tokens belong to the d = p (p + 1) / 2 columns and pairs, in that
order. A pair's cells are the products of its columns'. Beside its token, each has a weight in each
of k running fits of y. A block lets

1. the rows say what the fits leave of y, and how much each row should count;
2. each token read the moments of that with its own cells;
3. tokens hear from their columns, from tokens of correlated columns, and from the whole table;
4. tokens move their weights, so that the next block sees what is left then.

It is told no likelihood and no prior. Its answers follow any order of rows and columns.
"""

import math
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.distributions import Chi2, Distribution, StudentT
from torch.distributions.utils import broadcast_all

_ABOUT = 5  # numbers that describe a whole table


class UncheckedStudentT(StudentT):
    """torch's own checks its df even if told not to, and torch.export cannot look at values."""

    def __init__(self, df: Tensor | float, loc: Tensor, scale: Tensor | float) -> None:
        self.df, self.loc, self.scale = broadcast_all(df, loc, scale)
        self._chi2 = Chi2(self.df, validate_args=False)
        Distribution.__init__(self, self.df.shape, validate_args=False)

    def expand(self, batch_shape: Any, _instance: Any = None) -> StudentT:
        return type(self)(*(own.expand(batch_shape) for own in (self.df, self.loc, self.scale)))


class PairAnswer(NamedTuple):
    """With a draft from each block. The last is the answer."""

    logits: Tensor  # (blocks, B, d) of being selected
    values: Tensor  # (blocks, B, d) in units of y for each unit of the cells
    law: StudentT  # (B, m) of the query rows' y


class PairNetwork(nn.Module):
    """If `symmetric`, flipping the sign of a column or of y flips only the signs of values."""

    def __init__(self, width: int, fits: int, blocks: int, symmetric: bool = False) -> None:
        super().__init__()
        self.fits, self.symmetric = fits, symmetric
        self.start = nn.Linear(_ABOUT + 3, width)
        self.blocks = nn.ModuleList(_Block(width, fits, symmetric) for _ in range(blocks))
        self.selection, self.values = _zeroed(width, 1), _zeroed(width, 4 * fits)
        self.doubt = nn.Linear(width, 2)
        self.predictive = nn.Sequential(nn.Linear(width + 3, 32), nn.SiLU(), _zeroed(32, 3))

    def forward(self, x: Tensor, y: Tensor, x_query: Tensor) -> PairAnswer:
        """For context rows (B, n, p) and (B, n), and query rows (B, m, p)."""
        with torch.autocast(x.device.type, enabled=False):  # residuals are small differences
            table = _Table(x, y, x_query, self.symmetric)
            tokens, logits, values = self.start(table.first_features()), [], []
            weights = x.new_zeros(*tokens.shape[:2], self.fits)
            for block in self.blocks:
                tokens, weights, signed, summary = block(table, tokens, weights)
                state = _normalized(tokens)
                logits.append(3 * self.selection(state)[..., 0] - 1)
                values.append(logits[-1].sigmoid() * (self.values(state) * signed).sum(-1))
            law = self._law(table, state, summary, weights, values[-1])
            return PairAnswer(torch.stack(logits), torch.stack(values) * table.y_sd / table.sd, law)

    def hidden_matrices(self) -> list[Tensor]:
        hidden = "read", "send", "column", "summary", "up", "down"
        named = self.blocks.named_parameters()
        return [p for name, p in named if p.ndim == 2 and name.split(".")[1] in hidden]

    def _law(
        self, table: "_Table", state: Tensor, summary: Tensor, weights: Tensor, values: Tensor
    ) -> StudentT:
        """Around the values' fit. It widens where a row's cells are large, or the fits disagree."""
        queries, fit = (
            table.queries.mT,
            (values[:, None] @ table.queries)[:, 0],
        )  # (B, m, d), (B, m)
        residuals = table.y - values.detach()[:, None] @ table.cells
        noise = residuals.square().mean(2) + 1e-5
        leverage = queries.square() @ (self.doubt(state) - 1).exp() / table.n
        discord = (queries @ weights - fit[..., None]).square().mean(-1) / noise
        own = torch.cat([leverage, discord[..., None]], -1).log1p()
        told = torch.cat([summary.expand(-1, own.shape[1], -1), own], -1)
        shrink, stretch, tail = self.predictive(told).unbind(-1)
        loc = table.y_mean * (1 + 8 * shrink / table.n) + table.y_sd * fit
        scale = table.y_sd * noise.sqrt() * (stretch + own[..., 0] / 2).exp()
        # A NaN must get through, so that training can name the batch that caused it.
        df = 2 + (tail + 3).nan_to_num().clamp(max=8).exp()
        return UncheckedStudentT(df, loc, scale)


class _Table:
    """Standardized cells and y. With a column of ones in front, a column is a pair too."""

    def __init__(self, x: Tensor, y: Tensor, x_query: Tensor, symmetric: bool) -> None:
        (_, self.n, self.p), m = x.shape, x_query.shape[1]
        self.ends = torch.triu_indices(self.p + 1, self.p + 1, 1, device=x.device)  # (2, d)
        column = torch.arange(self.p + 1, device=x.device)[:, None]
        self.incidence = (column == self.ends[:, None]).any(0).to(x)  # (p + 1, d)
        self._place = self.ends.new_zeros(self.p + 1, self.p + 1)
        self._place[tuple(self.ends)] = 1 + torch.arange(self.ends.shape[1], device=x.device)
        self._place = self._place + self._place.T

        first, second = self.of_ends(F.pad(torch.cat([x, x_query], 1), (1, 0), value=1).mT)
        cells = first * second
        variance, mean = torch.var_mean(cells[..., : self.n], 2, correction=0, keepdim=True)
        sd = (variance + 1e-3 * mean.square() + 1e-20).sqrt()
        context, self.queries = ((cells - mean) / sd).split([self.n, m], 2)
        self.cells, self.sd = context.contiguous(), sd[..., 0]  # (B, d, n) and (B, d)
        y_sd, self.y_mean = torch.std_mean(y, 1, correction=0, keepdim=True)
        self.y_sd = y_sd + 1e-10
        self.y = ((y - self.y_mean) / self.y_sd)[:, None]  # (B, 1, n)

        columns = self.cells[:, : self.p]
        self.correlations = F.pad(columns @ columns.mT / self.n, (1, 0, 1, 0))
        size = x.new_tensor([math.log(self.n / 200) / 1.5, math.log(self.p / 8), 3 / self.n**0.5])
        level = (self.y_mean / self.y_sd).asinh()
        of_y = self.y_sd.log(), level.abs() if symmetric else level
        self.about = torch.cat([size.expand(len(x), -1), *of_y], 1)[:, None]  # (B, 1, _ABOUT)

    def first_features(self) -> Tensor:
        """The table's, and each pair's scale, tails and kind: (B, d, _ABOUT + 3)."""
        tails = self.cells.square().square().mean(2).log1p() / 2 - 1
        is_column = (2 * self.incidence[0] - 1).expand_as(tails)
        own = torch.stack([self.sd.log().clamp(min=-10), tails, is_column], -1)
        return torch.cat([self.about.expand(-1, own.shape[1], -1), own], -1)

    def of_ends(self, by_column: Tensor) -> tuple[Tensor, Tensor]:
        """(B, p + 1, c) at each pair's two columns, (B, d, c) each."""
        return by_column.index_select(1, self.ends[0]), by_column.index_select(1, self.ends[1])

    def as_grid(self, by_pair: Tensor) -> Tensor:
        """(B, d, c) as a symmetric (B, p + 1, p + 1, c), with zeros on the diagonal."""
        cells = F.pad(by_pair, (0, 0, 1, 0)).index_select(1, self._place.ravel())
        return cells.unflatten(1, self._place.shape)

    def as_list(self, grid: Tensor) -> Tensor:
        return grid.flatten(1, 2).index_select(1, self.ends[0] * (self.p + 1) + self.ends[1])


class _Block(nn.Module):
    def __init__(self, width: int, fits: int, symmetric: bool) -> None:
        super().__init__()
        channels, hidden = max(1, width // 4), 3 * width // 2
        self.rows, self.ridge = _zeroed(fits, fits), nn.Linear(width, 1)
        self.probe = nn.Linear(3 * fits, 2 * channels, bias=not symmetric)
        self.read, self.send = nn.Linear(3 * channels + 3, width), nn.Linear(width, 3 * channels)
        self.column = nn.Linear(width + channels, 2 * channels)
        self.summary = nn.Sequential(
            nn.Linear(2 * channels + fits + _ABOUT, width), nn.SiLU(), nn.Linear(width, width)
        )
        self.up, self.down = nn.Linear(width + 3 * channels, 2 * hidden), nn.Linear(hidden, width)
        self.gates, self.mix = _zeroed(width, 3 * fits), nn.Linear(fits, fits, bias=False)
        nn.init.normal_(self.gates.bias, std=0.7)  # or else all fits would stay the same
        nn.init.zeros_(self.mix.weight)

    def forward(self, table: _Table, tokens: Tensor, weights: Tensor) -> tuple[Tensor, ...]:
        """The new tokens (B, d, width) and weights (B, d, k), all that has a sign (B, d, 4 k), and
        a summary (B, 1, width).
        """
        moments, log_noise = self._ask_rows(table, weights)
        whitened, overlap, of_columns = self._whiten(table, _normalized(tokens), moments)
        signed = torch.cat([weights, moments, whitened], -1)
        per_error = table.n**0.5 * (-log_noise.mean(-1, keepdim=True)).exp()
        a, b = _softened(self.probe(signed * per_error)).chunk(2, -1)
        tokens = tokens + self.read(torch.cat([a.abs(), b.abs(), a * b.tanh(), of_columns], -1))
        tokens, summary = self._exchange(table, tokens, overlap, log_noise)

        plain, white, kept = self.gates(_normalized(tokens)).chunk(3, -1)
        step = plain.sigmoid() * moments + white.sigmoid() * whitened
        # Scaled to what it does to the rows, so that no step overshoots on correlated cells.
        size = (step.mT @ table.cells).square().mean(2) + 1e-3 * step.square().sum(1) + 1e-12
        weights = weights + step * ((step * moments).sum(1) / size)[:, None]
        weights = (weights + self.mix(weights)) * 1.1 * (kept + 2).sigmoid()
        return tokens, weights, torch.cat([weights, signed], -1), summary

    def _ask_rows(self, table: _Table, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Each fit's weighted residuals times the cells (B, d, k), and their log sd (B, 1, k)."""
        residuals = torch.baddbmm(table.y, weights.mT, table.cells, alpha=-1)  # (B, k, n)
        squares = residuals * residuals
        sizes = (squares / (squares.mean(2, keepdim=True) + 1e-5) + 1).log()
        maps = self.rows.weight.expand(len(weights), -1, -1)
        trusted = residuals * torch.baddbmm(self.rows.bias[:, None], maps, sizes).sigmoid()
        noise = 2 * (trusted * residuals).mean(2) + 1e-5
        return table.cells @ trusted.mT * (2 / table.n), noise.log()[:, None] / 2

    def _whiten(self, table: _Table, state: Tensor, moments: Tensor) -> tuple[Tensor, ...]:
        """The moments with the columns decorrelated, as far as each one's token asks for. Also the
        overlap of each two columns (B, p + 1, p + 1), and features of a pair's own (B, d, 3).
        """
        ridge = (2 * self.ridge(state[:, : table.p])[..., 0] - 1).clamp(-8, 8).exp() + 1e-3
        ridge = F.pad(ridge, (1, 0), value=1)
        inverse = torch.linalg.inv_ex(table.correlations + ridge.diag_embed())[0]
        half = _times(inverse, table.as_grid(moments)).transpose(1, 2).contiguous()
        own = inverse.diagonal(dim1=1, dim2=2)
        overlap = (
            inverse.square() / (own[:, None] * own[..., None]) - torch.ones_like(own).diag_embed()
        )
        unique = F.pad((1 / own - ridge)[:, 1:].clamp_min(0), (1, 0), value=1) + 1 / table.n
        first, second = table.of_ends(torch.stack([own, unique], -1).log() / 2)
        features = torch.cat([first + second, table.as_list(overlap[..., None])], -1)
        return table.as_list(_times(inverse, half)), overlap, features

    def _exchange(
        self, table: _Table, tokens: Tensor, overlap: Tensor, log_noise: Tensor
    ) -> tuple[Tensor, Tensor]:
        state = _normalized(tokens)
        to_column, to_others, to_all = self.send(state).chunk(3, -1)
        own, heard = F.pad(state[:, : table.p], (0, 0, 1, 0)), table.incidence @ to_column.relu()
        first, second = table.of_ends(self.column(torch.cat([own, _softened(heard)], -1)))
        (a, b), (c, d) = first.chunk(2, -1), second.chunk(2, -1)
        others = _times(overlap, table.as_grid(to_others))
        from_others = _softened(table.as_list(others + others.transpose(1, 2)))
        sums = [
            part.sum(1, keepdim=True).log1p() for part in to_all.relu().tensor_split([table.p], 1)
        ]
        summary = self.summary(torch.cat([*sums, log_noise, table.about], -1))
        gate, value = self.up(torch.cat([state + summary, a + c, b * d, from_others], -1)).chunk(
            2, -1
        )
        return tokens + 0.3 * summary + self.down(F.silu(gate) * value), summary


def _times(matrix: Tensor, grid: Tensor) -> Tensor:
    """Each channel of a grid (B, q, q, c), from the left."""
    return (matrix @ grid.flatten(2)).view_as(grid)


def _normalized(x: Tensor) -> Tensor:
    return F.layer_norm(x, x.shape[-1:])


def _softened(x: Tensor) -> Tensor:
    """Large values shrink to their root."""
    return x * (1 + x.abs()).rsqrt()


def _zeroed(inputs: int, outputs: int) -> nn.Linear:
    linear = nn.Linear(inputs, outputs)
    nn.init.zeros_(linear.weight)
    nn.init.zeros_(linear.bias)
    return linear
