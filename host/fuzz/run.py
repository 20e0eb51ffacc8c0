"""Fuzz the Python readers and listeners: python -m host.fuzz.run FOLDER --seconds 600

Each turn damages one file of a small valid sample, and reads it under the caps of capped.py. It must be read, or
refused with a GridfuseError. The folder keeps a copy of each sample that fails in a new way.
"""

import argparse
import shutil
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from random import Random

from host.fuzz import documents, packets, recordings
from host.fuzz.capped import Outcome, attempt
from host.fuzz.mutations import mutated

SAMPLES: dict[str, Callable[[Path], Callable[[], object]]] = recordings.SAMPLES | documents.SAMPLES | packets.SAMPLES
"""Each writes its files into a folder, and returns what reads them."""


def turns(name: str, folder: Path, seed: int) -> Iterator[Outcome]:
    """While an outcome is looked at, the folder holds the input that gave it."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    read, random = SAMPLES[name](folder), Random(f"{name} {seed}")
    read()  # shows that the sample is valid, and loads its libraries outside the caps
    files = {file: file.read_bytes() for file in sorted(folder.rglob("*")) if file.is_file()}
    while True:
        file = random.choice(list(files))
        file.write_bytes(mutated(files[file], random))
        outcome = attempt(read)
        yield outcome._replace(text=f"{outcome.text} (in {file.name})")
        file.write_bytes(files[file])


def fuzz(name: str, folder: Path, seed: int, most_turns: int, seconds: float) -> Counter[str]:
    counts, seen, started = Counter[str](), set(), None
    for turn, (kind, text) in zip(count(1), turns(name, folder / name, seed)):
        started = started or time.process_time()
        counts[kind] += 1
        if kind == "fault" and (place := text.partition(": ")[0]) not in seen:
            seen.add(place)
            kept = shutil.copytree(folder / name, folder / f"fault-{name}-{seed}-{turn}", dirs_exist_ok=True)
            print(f"{kept}: {text}", flush=True)
        if turn == most_turns or time.process_time() - started > seconds:
            break
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float, default=600, help="of processor time, shared among the samples")
    parser.add_argument("--turns", type=int, default=0, help="the most for each sample")
    parser.add_argument("--seed", type=int, default=int(time.time()))
    parser.add_argument("--only", nargs="+", choices=SAMPLES, default=list(SAMPLES), metavar="SAMPLE")
    options, total = parser.parse_args(), Counter[str]()
    for name in options.only:
        counts = fuzz(name, options.folder.absolute(), options.seed, options.turns, options.seconds / len(options.only))
        print(f"{name}: {counts['read']} read, {counts['refused']} refused, {counts['fault']} faults", flush=True)
        total += counts
    print(f"seed {options.seed}: {total.total()} inputs to {len(options.only)} samples, {total['fault']} faults")
    return bool(total["fault"])


if __name__ == "__main__":
    sys.exit(main())
