"""Line coverage of the edge's C under the ordinary tests: python -m tools.verification.coverage"""

import itertools
import json
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from .tree import EDGE, ROOT, Tree

LEAST_PERCENT = 95
KERNELS = ("core", "link", "sensors", "steering", "vision")
# Counting makes the C many times slower, so of the files with large scenes only a few tests run.
TESTS = {
    "boards/tests/test_standalone.py": (),
    "edge/tests/test_can.py": (),
    "edge/tests/test_cuda.py": ("test_scans_and_clouds_give_the_same_bytes",),
    "edge/tests/test_pictures.py": (),
    "edge/tests/test_prepared.py": ("test_what_the_board_cannot_take_is_refused",),
    "edge/tests/test_protocol.py": (
        "test_results_equal_the_local_ones[small]",
        "test_refusals_name_the_cause_and_leave_the_link_usable[small]",
        "test_repeats_are_not_tracked_twice_and_sequence_numbers_wrap[small]",
        "test_an_edge_without_a_session_says_so[small]",
    ),
    "edge/tests/test_protocol_coding.py": ("test_overlong_and_cut_packets_are_passed_on_empty",),
    "edge/tests/test_reference.py": (),
    "edge/tests/test_scanners.py": (),
    "edge/tests/test_steering.py": (),
    "hil_tests/test_small_targets.py": ("test_the_hls_folder_passes_its_own_test_bench",),
    "host/tests/test_camera_model.py": (),
    "host/tests/test_inputs_ground.py": ("test_a_slope_is_not_an_obstacle[None-8]",),
    "host/tests/test_process_link.py": ("test_the_program_s_options",),
    "host/tests/test_risk.py": (
        "test_braking_ahead_is_allowed_for",
        "test_the_prediction_moves_a_mover_and_keeps_the_rest",
    ),
    "host/tests/test_tracker_objects.py": (
        "test_boxes_yaw_age_and_confidence",
        "test_people_who_walk_together_and_part_end_as_two_and_no_id_is_lost",
    ),
    "host/tests/test_tracker_time.py": ("test_a_long_silence_leaves_nothing_stale",),
}
# Inline functions that nothing calls are kept, so that they count. The linker drops them again.
FLAGS = "-O0 -w --coverage -fprofile-update=atomic -Dalways_inline=unused -fkeep-inline-functions"
LINK_FLAGS = "-ffunction-sections -Wl,--gc-sections"


@dataclass
class Lines:
    """Of one source file, over all builds."""

    compiled: set[int] = field(default_factory=set)
    run: set[int] = field(default_factory=set)
    whole: set[int] = field(default_factory=set)  # in some build, no part of the line was left out


def name_sources(edge: Path) -> None:
    """Generated folders are flat and short-lived, so each file tells the compiler where it came from."""
    for path in edge.rglob("*.[ch]"):
        name = str(path.relative_to(edge)).replace("_", r"\137")  # escaped, or a build's prefix would rename it
        path.write_bytes(f'#line 1 "{EDGE}/{name}"\n'.encode() + path.read_bytes())


def merged_counts(counts: Path) -> dict[str, Lines]:
    files = defaultdict(Lines)
    for build in counts.iterdir():
        notes = [path.name for path in build.glob("*.gcno")]
        if not notes:
            continue
        done = subprocess.run(["gcov", "--json-format", "--stdout", *notes], cwd=build, capture_output=True, check=True)
        for source in (source for unit in done.stdout.splitlines() for source in json.loads(unit)["files"]):
            if not source["file"].startswith(EDGE):
                continue
            lines = files[source["file"].removeprefix(f"{EDGE}/")]
            for line in source["lines"]:
                lines.compiled.add(line["line_number"])
                if line["count"]:
                    lines.run.add(line["line_number"])
                    if not line["unexecuted_block"]:
                        lines.whole.add(line["line_number"])
    return dict(sorted(files.items()))


def spans(numbers: set[int]) -> str:
    groups = itertools.groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])
    runs = ([number for _, number in group] for _, group in groups)
    return " ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)


def print_row(name: str, files: Iterable[Lines], note: str = "") -> float:
    """Returns the percentage of lines that ran."""
    sizes = [(len(lines.compiled), len(lines.run), len(lines.whole)) for lines in files]
    compiled, run, whole = map(sum, zip(*sizes, strict=True))
    print(f"{name:40}{compiled:6}{run:6}{run / compiled:8.1%}{whole / compiled:8.1%}  {note}".rstrip())
    return 100 * run / compiled


def print_table(title: str, files: dict[str, Lines]) -> float:
    print(f"\n{title:40} lines   run   share   whole  not run")
    for folder, names in itertools.groupby(files, lambda name: name.rpartition("/")[0]):
        names = list(names)
        for name in names:
            print_row(f"  {name}", [files[name]], spans(files[name].compiled - files[name].run))
        print_row(folder, [files[name] for name in names])
    return print_row("total", files.values())


def report(files: dict[str, Lines]) -> int:
    kernels = {name: lines for name, lines in files.items() if name.startswith(KERNELS)}
    absent = sorted({str(path.relative_to(ROOT / EDGE)) for path in (ROOT / EDGE).rglob("*.c")} - {*files})
    print_table("ports", {name: lines for name, lines in files.items() if name not in kernels})
    percent = print_table("kernels and protocol", kernels)
    print("\nnot built for this machine by these tests:", *absent, sep="\n  ")
    if any(name.startswith(KERNELS) for name in absent):
        sys.exit("a file of the kernels or the protocol was never built, so the total says too much")
    if percent < LEAST_PERCENT:
        sys.exit(f"{percent:.2f}% of the kernels and the protocol ran, which is less than {LEAST_PERCENT}%")
    return 0


def measure(folder: Path, tests: Iterable[str]) -> dict[str, Lines]:
    counts = folder / "counts"
    counts.mkdir()
    tree = Tree(folder, f'{FLAGS} {LINK_FLAGS} -dumpdir "$(mktemp -d {shlex.quote(str(counts))}/XXXXXX)/"')
    name_sources(tree.edge)
    if tree.pytest(list(tests)).returncode:
        sys.exit("coverage counts only if the tests pass")
    return merged_counts(counts)


def chosen_tests() -> list[str]:
    return [test for file, names in TESTS.items() for test in [f"{file}::{name}" for name in names] or [file]]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(report(measure(Path(scratch), chosen_tests())))
