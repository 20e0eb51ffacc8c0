"""Maps a long simulated route with one worker, and again with two of which one is killed, and compares the tiles.

python -m tools.long_map [--km 15]
"""

import argparse
import hashlib
import json
import os
import resource
import signal
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

from gridfuse.evaluation.semantic_drives import BLOCK, BLOCK_OFFSET, LongDrive, repeating_street
from gridfuse.semantics.classes import UNLABELLED
from gridfuse.semantics.mapping import SemanticMap
from gridfuse.semantics.mapping.job import WORK, make_map
from gridfuse.semantics.mapping.labellers import AlreadyLabelled
from gridfuse.sim import overhead
from gridfuse.tasks import local_cluster


def tile_digests(folder: Path) -> dict[str, str]:
    return {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in folder.glob("tiles/*/*")}


def map_with_a_killed_worker(drives: list[LongDrive], folder: Path) -> bool:
    """Kills a worker in the middle of a drive. Returns whether it came to that."""
    import distributed

    ended, killed = threading.Event(), threading.Event()
    with local_cluster(2) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        processes = client.run(os.getpid)

        def kill_one() -> None:
            while not (killed.is_set() or ended.wait(0.02)):
                busy = [worker for worker, tasks in client.processing().items() if tasks]
                if busy and any(folder.glob(f"{WORK}/*/*.votes")):
                    os.kill(processes[busy[0]], signal.SIGKILL)
                    killed.set()

        killer = threading.Thread(target=kill_one)
        killer.start()
        try:
            make_map(drives, folder, labeller=AlreadyLabelled(), scheduler=cluster.scheduler_address)
        finally:
            ended.set()
            killer.join()
    return killed.is_set()


def ground_accuracy(stored: SemanticMap, blocks: int) -> float:
    """Every block is compared with the one that was simulated."""
    truth, right, mapped = None, 0, 0
    for block in range(blocks):
        x, y = np.multiply(BLOCK_OFFSET, block).tolist()
        window = stored.window((x, y - 30, x + BLOCK_OFFSET[0], y + BLOCK_OFFSET[1] + 30))
        truth = truth or overhead(repeating_street(), window.origin, window.labels.shape, window.resolution)
        ground = ~truth.obstacles & ((window.labels != UNLABELLED) | window.obstacles)
        right, mapped = right + int((window.labels == truth.labels)[ground].sum()), mapped + int(ground.sum())
    return right / mapped


def _peak_megabytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--km", type=float, default=15.0)
    blocks = max(int(parser.parse_args().km * 1000 / BLOCK) + 1, 2)
    drives = [LongDrive(0, blocks // 2), LongDrive(blocks // 2, blocks - blocks // 2)]
    with tempfile.TemporaryDirectory() as scratch:
        short, one, two = (Path(scratch, name) for name in ("short", "one", "two"))
        make_map([LongDrive(0, 8)], short, labeller=AlreadyLabelled())
        after_a_km, start = _peak_megabytes(), time.process_time()
        stored = make_map(drives, one, labeller=AlreadyLabelled(), workers=1).map
        figures = {
            "data": "simulated",
            "km": round(sum(drive.metres for drive in stored.manifest.drives) / 1000, 2),
            "tiles": len(stored.manifest.tiles),
            "cpu_seconds": round(time.process_time() - start),
            "peak_megabytes_after_1_km": after_a_km,
            "peak_megabytes": _peak_megabytes(),
            "ground_accuracy": round(ground_accuracy(stored, blocks), 4),
        }
        print(json.dumps(figures), flush=True)
        killed, same = map_with_a_killed_worker(drives, two), tile_digests(one) == tile_digests(two)
    print(json.dumps({"worker_killed": killed, "same_tiles": same}))
    raise SystemExit(not (killed and same))


if __name__ == "__main__":
    main()
