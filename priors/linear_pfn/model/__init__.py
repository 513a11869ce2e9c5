"""The Bayesian model: what can be selected, the prior, the likelihood, and posteriors."""
