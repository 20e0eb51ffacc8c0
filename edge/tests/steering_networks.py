"""Networks and retinas for the tests of steering on the edge."""

from dataclasses import replace

import numpy as np

from gridfuse.steering.on_board import steering_rig
from gridfuse_codegen.steering_network import COLUMNS, OUTPUT_LOCKS, ROWS, RetinaLayout, SteeringNetwork, weight_shapes

ON_GRID = RetinaLayout(source="grid", area=(5.3, 7.1))


def random_network(layout=None, hidden=4, seed=0):
    """Its weights are the size of a trained one's, and its echo is like the retinas that excite it."""
    random = np.random.default_rng(seed)
    weights = {name: random.normal(0, 0.3, shape) for name, shape in weight_shapes(hidden).items()}
    features = random.normal(0, 0.01, (hidden, ROWS // 2, COLUMNS // 2)) + np.linspace(-0.002, 0.002, COLUMNS // 2)
    weights["hidden_weights"] = features.repeat(2, axis=1).repeat(2, axis=2).reshape(hidden, -1)
    weights["echo_weights"] = 100 * features.reshape(hidden, -1).T
    weights["steering_weights"][:, 0] += 30 * OUTPUT_LOCKS
    weights["steering_bias"] -= 15 * OUTPUT_LOCKS**2
    layers = {name: layer.astype(np.float32) for name, layer in weights.items()}
    return SteeringNetwork(layout or RetinaLayout(), 0.5, **layers)


def mapped(network, change):
    """The network with `change` applied to each array."""
    arrays = {name: change(getattr(network, name)).astype(np.float32) for name in weight_shapes(network.hidden)}
    return replace(network, **arrays)


def rig_with(network, folder, rig=None):
    (folder / "network.json").write_bytes(network.to_bytes())
    return steering_rig(folder / "network.json", rig)


def road_retinas(count, seed=0):
    """A leaning band under noise, of any contrast."""
    random, (rows, columns) = np.random.default_rng(seed), np.indices((ROWS, COLUMNS))
    middle, lean, contrast, noise = random.uniform((6, -0.5, -120, 0), (26, 0.5, 120, 30), (count, 4)).T[
        ..., None, None
    ]
    band = np.abs(columns - middle - lean * rows) < 3 + rows / 5
    return np.clip(128 + contrast * band + noise * random.normal(size=band.shape), 0, 255).astype(np.uint8)


def extreme_retinas(network):
    """Flat, nearly flat and striped ones, and those that make each sum as large and as small as it can be."""
    rows, columns = np.indices((ROWS, COLUMNS))
    echoes = np.vstack([network.echo_weights.T, network.echo_bias]).reshape(-1, ROWS // 2, COLUMNS // 2)
    weights = np.vstack([network.hidden_weights.reshape(-1, ROWS, COLUMNS), echoes.repeat(2, axis=1).repeat(2, axis=2)])
    masks = [rows < 0, rows % 2, columns % 2, columns < 16, rows + columns == 0]
    masks = np.array([*masks, *(weights > weights.mean(axis=2, keepdims=True))], bool)
    return np.vstack([255 * masks, 255 * ~masks, 200 + masks]).astype(np.uint8)
