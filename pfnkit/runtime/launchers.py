"""Who starts a run's processes: torchrun, SLURM's srun, or Lightning itself."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from lightning.pytorch.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)

from pfnkit.errors import require


class Launch(NamedTuple):
    environments: list[ClusterEnvironment]  # none leaves the choice to Lightning
    options: dict[str, Any]  # of the Trainer, which the launcher has decided


def launch_for(options: Mapping[str, Any]) -> Launch:
    if TorchElasticEnvironment.detect():
        devices = int(os.environ["LOCAL_WORLD_SIZE"])
        return Launch(
            [], {"devices": devices, "num_nodes": int(os.environ["WORLD_SIZE"]) // devices}
        )
    if "SLURM_NTASKS" not in os.environ:
        return Launch([], {})
    if _is_distributed(options) and _is_one_of_several_tasks():
        return _by_srun(options)
    is_by_hand = "NODE_RANK" in os.environ
    require(
        options.get("num_nodes", 1) == 1 or is_by_hand,
        "trainer.num_nodes is over 1, but SLURM started one process; start the command with srun",
    )
    environment = LightningEnvironment()
    if not (is_by_hand or environment.creates_processes_externally):
        environment.set_global_rank(0)  # whichever of SLURM's tasks this is
    return Launch([environment], {})


def _is_distributed(options: Mapping[str, Any]) -> bool:
    return str(options.get("strategy")).startswith("ddp") or any(
        options.get(key, 1) not in (1, [0]) for key in ("devices", "num_nodes")
    )


def _is_one_of_several_tasks() -> bool:
    """A batch script or a shell has the job's variables too, but is one process."""
    is_script = os.environ.get("ENVIRONMENT") == "BATCH" and "SLURM_STEP_ID" not in os.environ
    return int(os.environ["SLURM_NTASKS"]) > 1 and SLURMEnvironment.detect() and not is_script


def _by_srun(options: Mapping[str, Any]) -> Launch:
    tasks, nodes = int(os.environ["SLURM_NTASKS"]), int(os.environ.get("SLURM_NNODES", 1))
    advice = "give SLURM --nodes and --ntasks-per-node, with one task for each device"
    require(tasks % nodes == 0, f"SLURM spread {tasks} tasks over {nodes} nodes; {advice}")
    found = {"devices": tasks // nodes, "num_nodes": nodes}
    for key, count in found.items():
        asked = options.get(key, count)
        asked = len(asked) if isinstance(asked, list) else asked
        require(
            asked in (count, "auto", -1),
            f"trainer.{key} is {asked}, but SLURM's tasks make it {count}; {advice}",
        )
    os.environ["SLURM_NTASKS_PER_NODE"] = str(found["devices"])  # which Lightning insists on
    if isinstance(options.get("devices"), list):
        del found["devices"]
    # Lightning's own requeueing would save in the middle of a step, where nothing resumes from.
    return Launch([SLURMEnvironment(auto_requeue=False)], found)
