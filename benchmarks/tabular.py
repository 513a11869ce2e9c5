"""`tabular_pfn` beside logistic regression and a random forest, with 100 training rows.

python benchmarks/tabular.py [WEIGHTS]
"""

import sys

import pandas as pd
from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedShuffleSplit, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pfnkit import PFNClassifier

REAL = {
    "iris": datasets.load_iris(return_X_y=True),
    "wine": datasets.load_wine(return_X_y=True),
    "breast cancer": datasets.load_breast_cancer(return_X_y=True),
}
NONLINEAR = {
    "two moons": datasets.make_moons(600, noise=0.2, random_state=0),
    "nested shells": datasets.make_gaussian_quantiles(
        n_samples=600, n_features=4, n_classes=2, random_state=0
    ),
}

if __name__ == "__main__":
    models = {
        "tabular_pfn": PFNClassifier(sys.argv[1] if sys.argv[1:] else "tabular_pfn"),
        "logistic": make_pipeline(StandardScaler(), LogisticRegression()),
        "forest": RandomForestClassifier(random_state=0),
    }
    splits, rows = StratifiedShuffleSplit(20, train_size=100, test_size=None, random_state=0), []
    for table, (x, y) in (REAL | NONLINEAR).items():
        for name, model in models.items():
            scores = cross_validate(model, x, y, cv=splits, scoring=["accuracy", "neg_log_loss"])
            rows.append(
                (table, name, scores["test_accuracy"].mean(), -scores["test_neg_log_loss"].mean())
            )
    found = pd.DataFrame(rows, columns=["table", "model", "accuracy", "log loss"])
    means = found.pivot_table(index="table", columns="model", sort=False)
    means.loc["mean of the real three"] = means.loc[[*REAL]].mean()
    print(means.round(3).to_string())
