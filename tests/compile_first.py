"""Fills numba's cache on two cores, so that the tests' workers do not each compile everything."""

import math
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from linear_pfn import LinearPFN
from linear_pfn.engines.networks.term.kernels import PACE

X = np.random.default_rng(0).standard_normal((30, 4))


def network():
    PACE.expect(math.inf)
    LinearPFN("pfn").fit(X[:, 1:], X[:, 0])


def sampler_and_training():
    from linear_pfn.engines.networks.term import beliefs, heads, kernels, reading, sketch, structure
    from linear_pfn.engines.sampler.target import Target
    from linear_pfn.estimators.regressor import result_of
    from linear_pfn.training.simulate.labels import sweep_averages

    problem = result_of(LinearPFN("mcmc").fit(X[:, 1:], X[:, 0])).problem
    sweep_averages(Target.of(problem), (problem.terms.forced, 0.1), 1, np.random.default_rng(0))
    s, sums = structure.arrays_of(problem)
    own = sketch.sketch(s, sums)
    guess = kernels.compiled(beliefs.first_guess)(own)
    outs = np.zeros((len(own.live), heads.OUTPUTS)), np.zeros(heads.OVERALL_OUTPUTS)
    given = kernels.compiled(reading.read)(s, own, guess)
    kernels.compiled(heads.next_guess)(s, own, guess, given, *outs)


if __name__ == "__main__":
    with ProcessPoolExecutor(2) as pool:
        for job in [pool.submit(network), pool.submit(sampler_and_training)]:
            job.result()
