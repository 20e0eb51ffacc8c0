from itertools import pairwise, product

import numpy as np
import pytest
from scipy import sparse, special

from gridfuse.semantics.crf import TRUNCATION, Field
from gridfuse.semantics.expansion import MoveGraphs, alpha_expansion, expansion_moves
from gridfuse.semantics.max_flow import minimum_cut
from gridfuse.semantics.mean_field import mean_field
from gridfuse.semantics.picture_terms import EDGE_FLOOR, edge_weights, superpixels
from gridfuse_codegen.errors import GridfuseError


def random_field(seed, height, width, classes, side):
    """In whole numbers, which SciPy's max-flow needs."""
    random = np.random.default_rng(seed)
    y, x = np.mgrid[:height, :width] // side
    costs = random.integers(0, 200, (height, width, classes))
    costs += random.integers(0, 150, (height, width, classes))[y, x]
    field = Field(costs, 2 * random.integers(0, 25, (height, width, 2)), y * width + x, 20 * (seed % 4))
    return field, random.integers(classes, size=(height, width)).astype(np.uint8)


def assert_cut_agrees_with_scipy(terminals, ends, capacities):
    count, starts = len(terminals), ends[np.arange(len(ends)) ^ 1]
    nodes, source, sink = np.arange(count), count, count + 1
    tails = np.concatenate([starts, np.where(terminals > 0, source, nodes)])
    heads = np.concatenate([ends, np.where(terminals > 0, nodes, sink)])
    sizes = np.rint(np.concatenate([capacities, np.abs(terminals)])).astype(np.int32)
    matrix = sparse.csr_matrix((sizes, (tails, heads)), (count + 2, count + 2))
    expected = sparse.csgraph.maximum_flow(matrix, source, sink).flow_value
    flow, taken = minimum_cut(terminals.copy(), ends, capacities.copy())
    taken = np.append(taken, [False, True])
    assert flow == pytest.approx(expected)
    assert sizes[~taken[tails] & taken[heads]].sum() == expected


@pytest.mark.parametrize("seed", range(20))
def test_cuts_of_any_graph_agree_with_scipy(seed):
    random = np.random.default_rng(seed)
    count = int(random.integers(2, 400))
    pairs = random.integers(count, size=(3 * count, 2), dtype=np.int32)
    ends = pairs[pairs[:, 0] != pairs[:, 1]].ravel()
    terminals = random.integers(-60, 60, count) * (random.random(count) < 0.4)
    assert_cut_agrees_with_scipy(terminals.astype(float), ends, random.integers(0, 12, len(ends)).astype(float))


@pytest.mark.parametrize("seed", range(8))
def test_cuts_of_expansion_moves_agree_with_scipy(seed):
    field, labels = random_field(seed, 30, 40, 4, side=5)
    for start, alpha in product((labels, field.cheapest()), range(4)):
        assert_cut_agrees_with_scipy(*MoveGraphs(field).of(start, alpha)[1:])


@pytest.mark.parametrize("seed", range(12))
def test_no_move_raises_the_energy(seed):
    field, start = random_field(seed, 24, 31, 5, side=6)
    energies = [field.energy(start), *map(field.energy, expansion_moves(field, start))]
    assert all(after <= before + 1e-9 for before, after in pairwise(energies))
    assert field.energy(alpha_expansion(field)) < field.energy(field.cheapest())


@pytest.mark.parametrize("seed", range(16))
def test_a_move_is_the_best_of_all_expansions(seed):
    field, labels = random_field(seed, 2, 4, 3, side=4)
    before = np.where(labels == 0, 1, labels).astype(np.uint8) if seed % 2 else field.cheapest()
    choices = np.array(list(product((False, True), repeat=8))).reshape(-1, 2, 4)
    for alpha, after in enumerate(expansion_moves(field, before, sweeps=1)):
        best = min(field.energy(np.where(taken, alpha, before)) for taken in choices)
        assert field.energy(after) == pytest.approx(best)
        before = after.copy()


def test_the_energy_is_the_sum_of_its_three_terms():
    field = Field(np.full((2, 3, 2), (1, 2)), np.full((2, 3, 2), (10, 100)), np.zeros((2, 3), int), 1000)
    assert field.energy(np.uint8([[0, 0, 1], [0, 0, 0]])) == 7 + 110 + 1000
    assert field.energy(np.uint8([[1, 1, 1], [0, 0, 0]])) == pytest.approx(9 + 300 + 1000 * TRUNCATION * 6)


def test_mean_field_ends_where_each_pixel_agrees_with_its_neighbours():
    random = np.random.default_rng(0)
    field = Field(random.random((7, 9, 3)) * 2, random.random((7, 9, 2)) * 0.6)
    found, scores = mean_field(field, rounds=30), -field.costs
    along, down = field.weights[:, :-1, :1], field.weights[:-1, :, 1:]
    scores[:, :-1] += along * found[:, 1:]
    scores[:, 1:] += along * found[:, :-1]
    scores[:-1] += down * found[1:]
    scores[1:] += down * found[:-1]
    assert found == pytest.approx(special.softmax(scores, 2), abs=1e-4)


@pytest.mark.parametrize("solve", [alpha_expansion, lambda field: mean_field(field).argmax(2)])
@pytest.mark.parametrize("term", ["pairs", "regions"])
def test_each_term_removes_noise_and_keeps_the_pictures_edge(solve, term):
    truth = (np.mgrid[:48, :64][1] > 27).astype(np.uint8)
    rgb = np.uint8([[200, 40, 40], [30, 30, 180]])[truth]
    costs = 1 - np.eye(2)[truth] + np.random.default_rng(0).normal(0, 0.6, (48, 64, 2))
    field = Field(costs, 2 * edge_weights(rgb)) if term == "pairs" else Field(costs, 0, superpixels(rgb), 4)
    assert edge_weights(rgb)[5, 26:28, 0] == pytest.approx([1, EDGE_FLOOR], abs=1e-3)
    assert (field.cheapest() != truth).mean() > 0.1
    assert (solve(field) != truth).mean() < 0.01


@pytest.mark.parametrize(
    "costs, weights", [([[1, 2]], 1), ([[[1, np.nan]]], 1), ([[[1], [2]]], -1), ([[[1]]], [1, 2, 3])]
)
def test_a_field_that_cannot_be_solved_is_refused(costs, weights):
    with pytest.raises(GridfuseError):
        Field(costs, weights)
