"""LinearPFN's entry in the pfnkit registry."""

from linear_pfn.engines.networks.loading import SHIPPED
from linear_pfn.training.loss import ThreeTermLoss
from linear_pfn.training.networks.cell_transformer import CellConfig
from linear_pfn.training.networks.effect.network import EffectConfig
from linear_pfn.training.networks.pair_network import PairConfig
from linear_pfn.training.networks.term_network import TermConfig
from linear_pfn.training.simulate.batches import LinearPrior
from linear_pfn.training.validation.criteria import PanelValidation
from pfnkit import Plugin

PLUGIN = Plugin(
    prior=LinearPrior,
    networks={
        "effect": EffectConfig,
        "pair": PairConfig,
        "term": TermConfig,
        "cell_transformer": CellConfig,
    },
    loss=ThreeTermLoss,
    validation=PanelValidation,
    description="Bayesian variable selection for linear models with pairwise interactions",
    weights=SHIPPED,
)
