"""A user's columns as numbers: text and categories get a 0/1 column for each level."""

import numpy as np
import pandas as pd
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils import check_array

from pfnkit.errors import InputError, require

MAX_COLUMNS = 500


class Columns:
    def __init__(self, frame: pd.DataFrame) -> None:
        self._encoders, width = dict[int, OneHotEncoder](), frame.shape[1]
        for j, (name, column) in enumerate(frame.items()):
            kind = column.infer_objects().dtype.kind
            require(kind not in "mM", f"column {name!r} of X holds dates; turn them into numbers")
            if kind not in "biufc":
                encoder = OneHotEncoder(
                    drop="if_binary", handle_unknown="ignore", sparse_output=False
                )
                self._encoders[j] = encoder.set_output(transform="default").fit(_as_text(column))
                width += len(encoder.get_feature_names_out()) - 1
        require(
            width <= MAX_COLUMNS,
            f"{width} columns, with each level as one, are over the limit of {MAX_COLUMNS}",
        )

    @property
    def has_text(self) -> bool:
        return bool(self._encoders)

    def numbers(self, frame: pd.DataFrame) -> np.ndarray:
        for row, j in np.argwhere(frame.isna().to_numpy())[:1]:
            raise InputError(
                f"column {frame.columns[j]!r} of X has a gap (NaN) in row {frame.index[row]}, and "
                "this network takes none; drop such rows, or put an imputer before it"
            )
        parts = [
            self._encoders[j].transform(_as_text(column))
            if j in self._encoders
            else column.to_numpy()[:, None]
            for j, (_, column) in enumerate(frame.items())
        ]
        return np.asarray(check_array(np.hstack(parts), dtype=float, input_name="X"))


def _as_text(column: pd.Series) -> np.ndarray:
    return np.array([[str(value)] for value in column], dtype=object)
