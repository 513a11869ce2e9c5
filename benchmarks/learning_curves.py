"""Draws a run's criteria against its steps.

python benchmarks/learning_curves.py RUN_DIR PICTURE.png
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

MARKS = {"headroom": 0.95, "coef_r": 0.99, "resolution": 0.9}


def main(run_dir: str, picture: str) -> None:
    events, figure = EventAccumulator(run_dir).Reload(), Figure((9, 2.6), layout="constrained")
    for axes, (name, mark) in zip(figure.subplots(1, len(MARKS)), MARKS.items(), strict=True):
        steps, values = np.array(
            [(e.step + 1, e.value) for e in events.Scalars(f"criteria/{name}")]
        ).T
        axes.plot(steps, values, "o-", markersize=3)
        axes.axhline(mark, color="grey", linestyle="--", label="pass mark")
        axes.set(title=name, xlabel="training step")
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(picture, dpi=110)


if __name__ == "__main__":
    main(*sys.argv[1:])
