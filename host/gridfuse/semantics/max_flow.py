"""Minimum cuts, by the two search trees of Boykov and Kolmogorov (2004)."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ..compiled import compiled

Floats = NDArray[np.float64]
Numbers = NDArray[np.int32]

_SOURCE, _FREE, _SINK = 1, 0, -1
_NONE, _TERMINAL, _ORPHAN = -1, -2, -3
_UNREACHED = 1 << 30


@compiled
def minimum_cut(terminals: Floats, ends: Numbers, capacities: Floats) -> tuple[float, NDArray[np.bool_]]:
    """The maximum flow, and which nodes lie on the sink's side of the cut: as few as can.

    `terminals` holds each node's capacity from the source, less its capacity to the sink. Arc `a` runs to node
    `ends[a]`, and arc `a ^ 1` is its reverse. Both float arrays are left holding what the flow did not use.
    """
    count = len(terminals)
    first, following = np.full(count, _NONE, np.int32), np.empty(len(ends), np.int32)
    for arc in range(len(ends)):
        following[arc], first[ends[arc ^ 1]] = first[ends[arc ^ 1]], arc
    # A node's parent is the arc from it towards its tree's terminal. Its depth was right at the time of its stamp.
    tree, parent = np.zeros(count, np.int8), np.full(count, _TERMINAL, np.int32)
    depth, stamp = np.full(count, 1, np.int32), np.zeros(count, np.int32)
    ring, waiting, orphans = np.empty(count + 1, np.int32), np.zeros(count, np.bool_), np.empty(count, np.int32)
    front = back = time = 0
    for node in range(count):
        if terminals[node] != 0:
            tree[node], waiting[node], ring[back] = _SOURCE if terminals[node] > 0 else _SINK, True, node
            back += 1
    flow = 0.0
    while front != back:
        node, bridge = ring[front], _NONE
        arc = first[node] if tree[node] != _FREE else _NONE
        while arc != _NONE and bridge == _NONE:
            other, onward = ends[arc], arc ^ (tree[node] == _SINK)
            if capacities[onward] > 0 and tree[other] == -tree[node]:
                bridge = onward
            elif capacities[onward] > 0 and tree[other] == _FREE:
                tree[other], parent[other] = tree[node], arc ^ 1
                depth[other], stamp[other] = depth[node] + 1, stamp[node]
                back = _wake(other, ring, waiting, back)
            arc = following[arc]
        if bridge == _NONE:
            waiting[node], front = False, (front + 1) % len(ring)
            continue

        pushed, lost = _push(bridge, terminals, ends, capacities, parent, orphans)
        flow, time = flow + pushed, time + 1
        while lost:
            lost -= 1
            orphan = orphans[lost]
            inward, nearest, arc = tree[orphan] == _SOURCE, _UNREACHED, first[orphan]
            chosen = _ORPHAN
            while arc != _NONE:
                if tree[ends[arc]] == tree[orphan] and capacities[arc ^ inward] > 0:
                    distance = _depth_of(ends[arc], ends, parent, depth, stamp, time)
                    if distance < nearest:
                        nearest, chosen = distance, arc
                arc = following[arc]
            if chosen != _ORPHAN:
                parent[orphan], depth[orphan], stamp[orphan] = chosen, nearest + 1, time
                continue
            arc = first[orphan]
            while arc != _NONE:
                other = ends[arc]
                if tree[other] == tree[orphan]:
                    if capacities[arc ^ inward] > 0:
                        back = _wake(other, ring, waiting, back)
                    if parent[other] >= 0 and ends[parent[other]] == orphan:
                        parent[other], orphans[lost] = _ORPHAN, other
                        lost += 1
                arc = following[arc]
            tree[orphan] = _FREE
    on_sink_side = np.zeros(count, np.bool_)
    for node in range(count):
        on_sink_side[node] = tree[node] == _SINK
    return flow, on_sink_side


@compiled
def _wake(node: int, ring: Numbers, waiting: NDArray[np.bool_], back: int) -> int:
    if waiting[node]:
        return back
    waiting[node], ring[back] = True, node
    return (back + 1) % len(ring)


@compiled
def _push(
    bridge: int, terminals: Floats, ends: Numbers, capacities: Floats, parent: Numbers, orphans: Numbers
) -> tuple[float, int]:
    """Fills the path through `bridge`. Returns its flow, and how many nodes that cut from their parents."""
    flow, lost = capacities[bridge], 0
    for inward in range(2):  # the sink's half, then the source's, where flow runs against the parents' arcs
        node = ends[bridge ^ inward]
        while parent[node] != _TERMINAL:
            flow, node = min(flow, capacities[parent[node] ^ inward]), ends[parent[node]]
        flow = min(flow, abs(terminals[node]))
    capacities[bridge] -= flow
    capacities[bridge ^ 1] += flow
    for inward in range(2):
        node = ends[bridge ^ inward]
        while node != _NONE:
            arc = parent[node]
            if arc == _TERMINAL:
                terminals[node] -= flow if inward else -flow
                left = terminals[node]
            else:
                capacities[arc ^ inward] -= flow
                capacities[arc ^ inward ^ 1] += flow
                left = capacities[arc ^ inward]
            if left == 0:
                parent[node], orphans[lost] = _ORPHAN, node
                lost += 1
            node = _NONE if arc == _TERMINAL else ends[arc]
    return flow, lost


@compiled
def _depth_of(start: int, ends: Numbers, parent: Numbers, depth: Numbers, stamp: Numbers, time: int) -> int:
    """The steps to the terminal, which are noted along the way; `_UNREACHED` if an orphan lies between."""
    node, steps = start, 0
    while stamp[node] != time and parent[node] >= 0:
        node, steps = ends[parent[node]], steps + 1
    if parent[node] == _ORPHAN:
        return _UNREACHED
    total: int = steps + (depth[node] if stamp[node] == time else 1)
    node = start
    for step in range(steps):
        depth[node], stamp[node] = total - step, time
        node = ends[parent[node]]
    return total
