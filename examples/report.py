"""The README's analysis: saves diabetes.csv, diabetes.html and diabetes.png in runs/.

    python examples/report.py

See `diabetes.py` for the source of the data.
"""

from pathlib import Path

from matplotlib.figure import Figure
from sklearn.datasets import load_diabetes

from linear_pfn import LinearPFN, plots, write_report

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
y = y.rename("progression")
Path("runs").mkdir(exist_ok=True)
X.join(y).to_csv("runs/diabetes.csv", index=False)

fit = LinearPFN().fit(X, y)
write_report(fit, X, y, "runs/diabetes.html")
plots.inclusion(fit, Figure()).savefig("runs/diabetes.png", dpi=110)
