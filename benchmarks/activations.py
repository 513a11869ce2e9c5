"""The activations that the paper recipe's largest batch keeps, with and without checkpointing.

python benchmarks/activations.py

It counts the bytes that autograd saves for two small batches on a CPU, under bfloat16, and extends
the line through them. Attention stores nothing in the square of the rows, so that line holds.
"""

import torch

from pfnkit.batches import draw, for_network
from pfnkit.config.layering import merge_layers
from pfnkit.config.run import Config

ROWS, LARGEST = (20, 40), 2000


def saved_bytes(rows: int, *overrides: str) -> int:
    """For one dataset of 30 predictors, and without the weights."""
    sizes = [f"prior.rows=[{rows},{rows}]", "prior.predictors=[30,30]", "prior.batch_size=1"]
    sizes.append("prior.query_share=[0.1,0.1]")
    config = Config.from_dict(merge_layers(["linearpfn_paper"], [*sizes, *overrides]))
    network, saved = config.network.build(config.prior), {}

    def note(tensor: torch.Tensor) -> torch.Tensor:
        saved[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with (
        torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor),
        torch.autocast("cpu"),
    ):
        config.loss(network, for_network(draw(config.prior, 0, 0), network))
    return sum(saved.values())


def largest_batch(*overrides: str) -> float:
    """In GiB, for four datasets."""
    small, large = (saved_bytes(rows, *overrides) for rows in ROWS)
    return 4 * (large - small) / (ROWS[1] - ROWS[0]) * LARGEST / 2**30


if __name__ == "__main__":
    plain, kept = largest_batch("network.checkpointing=false"), largest_batch()
    block = plain - largest_batch("network.checkpointing=false", "network.blocks=7")
    print(f"Without checkpointing: {plain:.1f} GiB")
    print(f"With it: {kept:.1f} GiB, and {kept + block:.1f} GiB while a block is recomputed")
