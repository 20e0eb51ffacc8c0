"""What the user names as DATA, as samples."""

from collections.abc import Sequence
from pathlib import Path

from gridfuse_codegen.errors import GridfuseError

from .kitti_objects import TABLE, read_objects
from .samples import Sample, read_folder, split

VALIDATION_SHARE = 0.2


def scored_samples(folders: Sequence[Path], notes: list[str]) -> list[Sample]:
    return [sample for folder in folders for sample in _read(folder, False, notes)]


def divided_samples(
    folders: Sequence[Path], validation: Sequence[Path], seed: int, notes: list[str]
) -> tuple[list[Sample], list[Sample]]:
    """Those to train on and those to validate on."""
    folders = list({folder.resolve(): folder for folder in folders}.values())
    for folder in validation:
        if not _is_kitti(folder) and folder.resolve() in map(Path.resolve, folders):
            raise GridfuseError(
                f"{folder}: cannot be both trained and validated on; leave out --validation to split it"
            )
    samples = [sample for folder in folders for sample in _read(folder, True, notes)]
    return (samples, scored_samples(validation, notes)) if validation else split(samples, VALIDATION_SHARE, seed)


def _is_kitti(folder: Path) -> bool:
    return (folder / TABLE).is_file() and (folder / "crops.zip").is_file()


def _read(folder: Path, training: bool, notes: list[str]) -> list[Sample]:
    return read_objects(folder, training) if _is_kitti(folder) else read_folder(folder, notes)
