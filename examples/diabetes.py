"""Which measurements, and which of their interactions, go with the progression of diabetes?

    python examples/diabetes.py [RUN_DIR_OR_WEIGHTS]

The 442 patients are those of Efron, Hastie, Johnstone and Tibshirani (2004), "Least Angle
Regression", as scikit-learn ships them.
"""

import sys

from sklearn.datasets import load_diabetes

from linear_pfn import LinearPFN

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
fit = LinearPFN(weights=sys.argv[1] if len(sys.argv) > 1 else None).fit(X, y)

print("The ten most probable effects on the progression of diabetes:")
print(fit.summary().nlargest(10, "pip").round(3).to_string(index=False))

law = fit.predict_dist(X.head(1))
mean, (low, high) = law.mean(), law.interval(0.9)
print(
    f"First patient: {mean[0]:.0f} predicted (90%: {low[0]:.0f} to {high[0]:.0f}), {y[0]:.0f} seen"
)
