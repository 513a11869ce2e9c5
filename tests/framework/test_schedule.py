import pytest

from pfnkit.training.schedule import Schedule


@pytest.mark.parametrize("size", [1, 3, 16])
@pytest.mark.parametrize("ranks", [1, 2, 3, 8])
def test_a_step_covers_its_batches_once_on_any_number_of_ranks(size, ranks):
    schedule = Schedule(batches_per_step=size, steps_per_epoch=10, total_steps=100)
    turns = range(schedule.turns(ranks))
    batches = [schedule.batch(7, turn, rank, ranks) for turn in turns for rank in range(ranks)]
    assert [batch for batch in batches if batch is not None] == list(range(7 * size, 8 * size))
    assert batches.count(None) < ranks
