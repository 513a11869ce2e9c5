"""The posterior without a network: enumeration, Gibbs sweeps and the predictive."""
