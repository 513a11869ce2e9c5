"""The term network: a search's model average, corrected by learned layers with a token per term.

forward.py           the pass, step by step: start here
subproblem.py        which terms get a token
propagation.py       each term's evidence, by expectation propagation
neighbours.py        the same beside each of its most correlated terms: the graph's edges
features.py          all that, as a layer's input
layers.py            the only part that is learned
heads.py             from a layer's outputs to PIPs and coefficients
engine.py            the answer as a `Posterior`
covariance.py        the coefficients' covariance, for predictions
copies.py            one answer for exact copies of a predictor
familiar_priors.py   the priors that it is trained on
"""
