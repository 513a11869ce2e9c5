"""Network parts for any plugin. The names below are public."""

from pfnkit.nn.bars import BarDistribution
from pfnkit.nn.cells import CellTransformer, mlp
from pfnkit.nn.pairs import PairNetwork
from pfnkit.nn.rows import RowTransformer

__all__ = ["BarDistribution", "CellTransformer", "PairNetwork", "RowTransformer", "mlp"]
