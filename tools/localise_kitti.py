"""Maps the even frames of a KITTI raw drive, and localises its odd frames in that map from no known start.

    python tools/localise_kitti.py DRIVE POSES OUT

POSES is a pose file. It places the map's frames and is the reference; the filter gets only the drive's OXTS motion.
"""

import sys
from itertools import islice
from pathlib import Path

import numpy as np

import gridfuse
from gridfuse.localisation import localise
from gridfuse.semantics.mapping.drives import SourceDrive
from gridfuse.semantics.mapping.job import make_map
from gridfuse.sources import open_source


class EveryOther:
    def __init__(self, source, first):
        self.source, self.first, self.rig, self.notes = source, first, source.rig, source.notes
        self.frame_count = (source.frame_count + 1 - first) // 2

    def frames(self):
        return islice(self.source.frames(), self.first, None, 2)


def errors(drive, poses, folder):
    """Of each pose in the folder's trajectory, in metres."""
    source = open_source(drive, poses=poses)
    mount = np.array(source.rig.sensors[0].mount)
    truth = np.array([(frame.time, *(frame.pose @ mount)[:2, 3]) for frame in source.frames()])
    found = np.loadtxt(folder / "trajectory.txt", ndmin=2)
    return np.linalg.norm(found[:, 1:3] - truth[truth[:, 0].searchsorted(found[:, 0] - 0.01), 1:], axis=1)


def main(drive, poses, out):
    if not (out / "plain").exists():
        gridfuse.run(EveryOther(open_source(drive, poses=poses), 0), out / "plain", classes=False, inputs=False)
    if not (out / "semantic").exists():
        make_map([SourceDrive(EveryOther(open_source(drive, poses=poses), 0))], out / "semantic", hold_out=0, workers=1)
    for kind, model in (("plain", "geometric"), ("semantic", "geometric"), ("semantic", "dirichlet")):
        folder, odd = out / f"{kind}-{model}", EveryOther(open_source(drive, poses="recorded"), 1)
        report = localise(odd, out / kind, folder, model=model, overwrite=True)
        found = errors(drive, poses, folder)
        print(
            f"{kind} map, {model}: {len(found)} of {report.frames} frames in {report.seconds:.1f} s, "
            f"mean error {found.mean():.3f} m, greatest {found.max():.3f} m"
        )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
