"""Whether a run may start or resume in its folder."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Literal, TypeAlias

import yaml

from pfnkit import checkpoint_format, checkpoints, weights_format
from pfnkit.config import Config
from pfnkit.errors import InputError, require
from pfnkit.files import is_empty, locked, write_atomically
from pfnkit.layers import merge_layers
from pfnkit.schedule import Schedule

CONFIG_FILE = "config.yaml"
Resume: TypeAlias = (
    bool | Literal["auto"]
)  # "auto" resumes a run if there is one, or else starts it


def starting_step(run_dir: Path, config: Config, resume: Resume) -> int:
    """The step that training starts after. It writes nothing."""
    with _one_line(run_dir):
        is_new = not run_dir.exists() or is_empty(run_dir)
        if is_new and (resume is not True or run_dir.exists()):
            return 0
        require(
            resume,
            f"run folder {run_dir} is not empty; continue it with --resume, or set another run_dir",
        )
        if (checkpoint := run_dir / checkpoint_format.FILE_NAME).is_file():
            step, total = (
                checkpoints.resumable_step(checkpoint, config),
                Schedule.of(config).total_steps,
            )
            require(
                step <= total, f"cannot resume: the run is at step {step}, past its end at {total}"
            )
            return step
        has_ended = (run_dir / weights_format.FILE_NAME).exists()
        is_unfinished = (run_dir / CONFIG_FILE).is_file() and not has_ended
        require(is_unfinished, f"cannot resume: {run_dir} holds no checkpoint")
        checkpoints.require_same_run(merge_layers([run_dir / CONFIG_FILE]), config)
        return 0


@contextmanager
def taken(run_dir: Path) -> Iterator[None]:
    """Creates the folder, and holds it against other runs."""
    with ExitStack() as stack:
        with _one_line(run_dir):
            run_dir.mkdir(parents=True, exist_ok=True)
            stack.enter_context(locked(run_dir))
        yield


def write_config(run_dir: Path, config: Config) -> None:
    write_atomically(
        run_dir / CONFIG_FILE, yaml.safe_dump(config.to_dict(), sort_keys=False).encode()
    )


@contextmanager
def _one_line(run_dir: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot use run folder {run_dir}: {error.strerror}") from error
