"""Compiling every engine's loops before they are needed."""

import numpy as np

from linear_pfn.engines.model_space import ModelSpace
from linear_pfn.engines.networks.loading import shipped
from linear_pfn.engines.networks.term.engine import TermEngine
from linear_pfn.engines.networks.term.forward import steps
from linear_pfn.engines.networks.term.subproblem import Subproblem
from linear_pfn.engines.sampler.engine import wander
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.problem import Problem, summarize
from linear_pfn.model.terms import Terms


def compile_engines() -> None:
    """Or only load them, if they are cached."""
    compile_search()
    compile_layers()
    problem = small_problem()
    wander(problem, problem.terms.forced, np.random.default_rng(0), sweeps=1)


def compile_search() -> None:
    Subproblem.of(small_problem(), compiled=True)


def compile_layers() -> None:
    problem, network = small_problem(), shipped()
    assert isinstance(network, TermEngine)
    next(steps(network.layers, ModelSpace.of(problem), Subproblem.of(problem), compiled=True))


def small_problem() -> Problem:
    """Any will do, since all have the same types."""
    values = np.random.default_rng(0).standard_normal((20, 4))
    return summarize(Terms.every(3), ModelPrior(), [values[:, :3]], values[:, 3])
