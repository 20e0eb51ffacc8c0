"""V2X messages against asn1tools with ETSI's full modules: python -m tools.benchmarks.v2x FOLDER_OF_MODULES

gridfuse goes between SI units and bytes. asn1tools only goes between its ready-made dicts and the same bytes.
"""

import sys
import time
from functools import partial
from pathlib import Path

from gridfuse.v2x.cam import decode_cam, encode_cam
from gridfuse.v2x.cpm import decode_cpm, encode_cpm
from gridfuse.v2x.denm import decode_denm, encode_roadworks
from gridfuse.v2x.messages import Origin, Thing, its_time
from host.tests import etsi

ROUNDS, CALLS = 15, 20
CAR = Origin(77, 5, its_time(1_750_000_000), (45.2180312, 5.8071045), 271.3, 13.89)


def microseconds(*jobs):
    """The least CPU time of each, over interleaved rounds."""
    least = [float("inf")] * len(jobs)
    for _ in range(ROUNDS):
        for number, job in enumerate(jobs):
            started = time.process_time()
            for _ in range(CALLS):
                job()
            least[number] = min(least[number], (time.process_time() - started) / CALLS * 1e6)
    return least


def encode_full_cpm(codec, message, containers):
    wrapped = [{"containerId": n, "containerData": codec.encode(etsi.CONTAINERS[n], c)} for n, c in containers.items()]
    payload = message["payload"] | {"cpmContainers": wrapped}
    return codec.encode("CollectivePerceptionMessage", message | {"payload": payload})


def jobs(folder):
    """Each is a name, ours and theirs."""
    codec = etsi.compiled(etsi.parsed(folder, "cpm"))
    for count in (1, 30):
        things = [
            Thing(n, CAR.time_ms, 3.0 * n - 2j * n, 1.5 + 0.2j, 0.5, 0.6, 0.5, 0.1, 0.2, 2, 0.9, "pedestrian", 0.8)
            for n in range(count)
        ]
        encode = partial(encode_cpm, CAR, things, count, 1)
        (data,) = encode()
        theirs = partial(encode_full_cpm, codec, *etsi.decode_cpm(codec, data))
        assert theirs() == data
        yield f"CPM of {count}, encode", encode, theirs
        yield f"CPM of {count}, decode", partial(decode_cpm, data), partial(etsi.decode_cpm, codec, data)
    codec = etsi.compiled(etsi.parsed(folder, "release2"))
    for name, encode, decode in (
        ("CAM", partial(encode_cam, CAR, (4.3, 1.8), 0.1, True), partial(decode_cam, now=CAR.time_ms)),
        ("DENM", partial(encode_roadworks, CAR, 1, 10), decode_denm),
    ):
        data = encode()
        yield f"{name}, encode", encode, partial(codec.encode, name, codec.decode(name, data))
        yield f"{name}, decode", partial(decode, data), partial(codec.decode, name, data)


if __name__ == "__main__":
    print(f"{'':20}{'gridfuse µs':>13}{'asn1tools µs':>14}{'ratio':>8}")
    for name, *pair in jobs(Path(sys.argv[1])):
        ours, theirs = microseconds(*pair)
        print(f"{name:20}{ours:13.1f}{theirs:14.1f}{theirs / ours:8.1f}")
