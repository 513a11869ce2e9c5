"""Whether a run may start or resume in its folder."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Literal, TypeAlias

import yaml

from pfnkit.config.layering import merge_layers
from pfnkit.config.run import Config
from pfnkit.config.schema import leaves
from pfnkit.errors import InputError, require
from pfnkit.formats.checkpoint import CHECKPOINT_FILE, read_checkpoint
from pfnkit.formats.files import is_empty, locked, write_atomically
from pfnkit.formats.weights import WEIGHTS_FILE

CONFIG_FILE = "config.yaml"
# What decides the weights. Anything else, such as the length or the ranks, may change on resuming.
_FIXED = (
    "seed",
    "prior.",
    "network.",
    "loss.",
    "optimizer.",
    "trainer.accumulate_grad_batches",
    "trainer.gradient_clip_",
)
_FREE = "network.checkpointing", "optimizer.muon.float32"  # they change only memory and rounding
Resume: TypeAlias = (
    bool | Literal["auto"]
)  # "auto" resumes a run if there is one, or else starts it


def starting_step(run_dir: Path, config: Config, resume: Resume, total: int) -> int:
    """The step that training starts after, of `total`. It writes nothing."""
    with _one_line(run_dir):
        is_new = not run_dir.exists() or is_empty(run_dir)
        if is_new and (resume is not True or run_dir.exists()):
            return 0
        require(
            resume,
            f"run folder {run_dir} is not empty; continue it with --resume, or set another run_dir",
        )
        if (checkpoint := run_dir / CHECKPOINT_FILE).is_file():
            step = _resumable_step(checkpoint, config)
            require(
                step <= total, f"cannot resume: the run is at step {step}, past its end at {total}"
            )
            return step
        has_ended = (run_dir / WEIGHTS_FILE).exists()
        is_unfinished = (run_dir / CONFIG_FILE).is_file() and not has_ended
        require(is_unfinished, f"cannot resume: {run_dir} holds no checkpoint")
        _require_same_run(merge_layers([run_dir / CONFIG_FILE]), config)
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


def _resumable_step(path: Path, config: Config) -> int:
    """The checkpoint's step. Refuses one that is damaged, or that `config` would not have made."""
    checkpoint = read_checkpoint(path)
    _require_same_run(checkpoint["pfnkit"]["config"], config)
    require("optimizer_states" in checkpoint, f"cannot resume: {path} holds only weights")
    return int(checkpoint["global_step"])


def _require_same_run(started: Mapping[str, Any], config: Config) -> None:
    stored, names = dict(leaves(started)), dict(leaves(config.to_dict()))
    for key in (
        "prior.name",
        "network.name",
        "loss.name",
    ):  # first, so that nothing else is imported
        was, now = stored.get(key), names.get(key)
        require(was == now, f"cannot resume: {key} was {was} and is now {now}")
    old, new = (
        {"trainer.accumulate_grad_batches": 1, **dict(leaves(c.to_dict()))}
        for c in (Config.from_dict(started), config)
    )
    for key in {**old, **new}:
        require(
            key in _FREE or not key.startswith(_FIXED) or old.get(key) == new.get(key),
            f"cannot resume: {key} was {old.get(key)} and is now {new.get(key)}",
        )


@contextmanager
def _one_line(run_dir: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot use run folder {run_dir}: {error.strerror}") from error
