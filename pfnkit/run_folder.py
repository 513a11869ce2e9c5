"""Whether a run may start or resume in its folder."""

from pathlib import Path

import yaml

from pfnkit import checkpoints, weights_format
from pfnkit.config import Config
from pfnkit.errors import InputError, require
from pfnkit.files import is_partial, write_atomically
from pfnkit.layers import merge_layers
from pfnkit.schedule import Schedule

CONFIG_FILE = "config.yaml"


def open_run_folder(run_dir: Path, config: Config, resume: bool) -> int:
    """Write the resolved config, and return the step that training starts after."""
    try:
        step = _resume_point(run_dir, config) if resume else 0
        require(
            resume or not run_dir.exists() or _is_empty(run_dir),
            f"run folder {run_dir} is not empty; continue it with --resume, or set another run_dir",
        )
        run_dir.mkdir(parents=True, exist_ok=True)
        resolved = yaml.safe_dump(config.to_dict(), sort_keys=False)
        write_atomically(run_dir / CONFIG_FILE, resolved.encode())
    except OSError as error:
        raise InputError(f"cannot use run folder {run_dir}: {error.strerror}") from error
    return step


def _resume_point(run_dir: Path, config: Config) -> int:
    if (checkpoint := run_dir / checkpoints.FILE_NAME).is_file():
        step = checkpoints.resumable_step(checkpoint, config)
        total = Schedule.of(config).total_steps
        require(step <= total, f"cannot resume: the run is at step {step}, past its end at {total}")
        return step
    if run_dir.is_dir() and _is_empty(run_dir):  # killed before it wrote anything
        return 0
    unfinished = (run_dir / CONFIG_FILE).is_file() and not (
        run_dir / weights_format.FILE_NAME
    ).exists()
    require(unfinished, f"cannot resume: {run_dir} holds no checkpoint")
    checkpoints.require_same_run(merge_layers([run_dir / CONFIG_FILE]), config)
    return 0


def _is_empty(run_dir: Path) -> bool:
    return all(map(is_partial, run_dir.iterdir()))
