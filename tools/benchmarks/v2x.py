"""V2X messages against asn1tools with ETSI's full modules.

gridfuse goes between SI units and bytes. asn1tools only goes between its ready-made dicts and the same bytes.
"""

from functools import partial

from gridfuse.v2x.cam import decode_cam, encode_cam
from gridfuse.v2x.cpm import decode_cpm, encode_cpm
from gridfuse.v2x.denm import decode_denm, encode_roadworks
from gridfuse.v2x.messages import Origin, Thing, its_time
from host.tests import etsi

from .inputs import DATA
from .timing import Case, each

MODULES, CALLS = DATA / "v2x/asn1", 20
CAR = Origin(77, 5, its_time(1_750_000_000), (45.2180312, 5.8071045), 271.3, 13.89)


def _repeated(job):
    return each(lambda _: job(), range(CALLS))


def encode_full_cpm(codec, message, containers):
    wrapped = [{"containerId": n, "containerData": codec.encode(etsi.CONTAINERS[n], c)} for n, c in containers.items()]
    payload = message["payload"] | {"cpmContainers": wrapped}
    return codec.encode("CollectivePerceptionMessage", message | {"payload": payload})


def cpm(count, way):
    things = [
        Thing(n, CAR.time_ms, 0.3 * n - 0.2j * n, 1.5 + 0.2j, 0.5, 0.6, 0.5, 0.1, 0.2, 2, 0.9, "pedestrian", 0.8)
        for n in range(count)
    ]
    encode = partial(encode_cpm, CAR, things, count, 1)
    segments = encode()

    def baseline():
        codec, (data,) = etsi.compiled(etsi.parsed(MODULES, "cpm")), segments
        theirs = partial(encode_full_cpm, codec, *etsi.decode_cpm(codec, data))
        assert theirs() == data
        return _repeated(theirs if way == "encode" else partial(etsi.decode_cpm, codec, data))

    yield Case(_repeated(encode if way == "encode" else each(decode_cpm, segments)), baseline, CALLS)


def message(_, name):
    encode, decode = {
        "CAM": (partial(encode_cam, CAR, (4.3, 1.8), 0.1, True), partial(decode_cam, now=CAR.time_ms)),
        "DENM": (partial(encode_roadworks, CAR, 1, 10), decode_denm),
    }[name]

    def baseline():
        codec = etsi.compiled(etsi.parsed(MODULES, "release2"))
        fields = codec.decode(name, encode())
        return _repeated(lambda: codec.decode(name, codec.encode(name, fields)))

    yield Case(_repeated(lambda: decode(encode())), baseline, CALLS)
