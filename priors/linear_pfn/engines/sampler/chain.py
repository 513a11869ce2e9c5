"""One chain: its sweeps, and the draws that it keeps."""

import math

import numpy as np

from linear_pfn.engines.arithmetic import copy
from linear_pfn.engines.jit.loops import entry, inlined
from linear_pfn.engines.model_space import ModelSpace, is_eligible
from linear_pfn.engines.sampler.moves import flip_with_children, redraw, refresh, swap
from linear_pfn.engines.sampler.state import State, rebuild, uniform, weigh
from linear_pfn.model.types import Floats, Mask

_WORK_AT_ONCE = 2**28  # compiled code cannot be interrupted, so it returns this often
_SWEEPS_AT_ONCE = 1024


class Chain:
    """Keeps the model of every `stride`-th sweep, and doubles the stride when it has too many."""

    def __init__(
        self, space: ModelSpace, active: Mask, slab_scale: float, seed: int, capacity: int
    ) -> None:
        self._active, self._log_c, self._seed = active.copy(), math.log(slab_scale), seed
        self._space, self._capacity, self._stride = space, capacity, 1
        self._draws = np.packbits(np.empty((0, len(active)), dtype=bool), axis=1)
        self.sweeps, self.coef_sum = 0, np.zeros(len(space.scale))

    def advance(self, scratch: State, sweeps: int) -> int:
        """Do up to this many sweeps, and fewer if they are slow. Gives the work done."""
        visited = np.empty((min(sweeps, _SWEEPS_AT_ONCE), len(self._active)), dtype=bool)
        scratch.active[:], now = self._active, scratch.now
        now["log_c"], now["seed"], now["work"] = self._log_c, self._seed, 0
        done = sampler_sweeps(self._space, scratch, visited, self.coef_sum)
        self._active[:], self._log_c, self._seed = scratch.active, now["log_c"], now["seed"]

        due = visited[-self.sweeps % self._stride : done : self._stride]
        self._draws = np.concatenate([self._draws, np.packbits(due, axis=1)])
        self.sweeps += done
        while len(self._draws) > self._capacity:
            self._draws, self._stride = self._draws[::2], 2 * self._stride
        return int(now["work"])

    def draws_after(self, sweeps: int) -> np.ndarray:
        """Models as packed bits, (draws, bytes)."""
        return self._draws[math.ceil(sweeps / self._stride) :]


@entry(plain_seconds=lambda *_: math.inf)
def sampler_sweeps(space: ModelSpace, s: State, visited: Mask, coef_sum: Floats) -> int:
    """Fill the rows of `visited` (sweeps, T) until the work is up. Gives their number."""
    for sweep in range(len(visited)):
        if s.jump_rate == 1 or uniform(s) < s.jump_rate:
            refresh(space, s)
            for j in range(len(space.child_of)):
                if not space.forced[j] and uniform(s) < 0.5:
                    flip_with_children(space, s, j)
        elif sweep == 0:
            rebuild(space, s)
        _scan(space, s)
        copy(visited[sweep], s.active)
        for i in range(s.now.size):
            coef_sum[s.members[i]] += s.mean[i]
        if s.now.work > _WORK_AT_ONCE:
            return sweep + 1
    return len(visited)


@inlined
def _scan(space: ModelSpace, s: State) -> None:
    """Redraw each term, and offer each absent one in place of a member.

    That offer is reversible only if the member then takes over the term's turn. So the order of
    the turns is part of the state: uniformly random, and changed by each replacement.
    """
    order = s.order
    for turn in range(len(order)):
        other = int(uniform(s) * (turn + 1))
        order[turn] = order[other]
        order[other] = turn
    for turn in range(len(order)):
        j = order[turn]
        if not is_eligible(space, s.active, j):
            continue
        was_in = s.active[j]
        _, odds = redraw(space, s, j)
        if s.active[j] or space.is_wide[j]:
            continue
        member = swap(space, s, j, weigh(space, s, j) if was_in else odds)
        if member != j:
            for later in range(turn + 1, len(order)):
                if order[later] == member:
                    order[later] = j
