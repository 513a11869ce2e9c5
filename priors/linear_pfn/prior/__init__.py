"""The prior: the linear model, its active sets, and the predictor tables it is drawn on."""
