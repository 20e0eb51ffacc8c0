"""ETSI's full modules in asn1tools, as the independent check of the V2X messages."""

import asn1tools

_FILES = {
    "cpm": ("release2/CPM-*.asn", "release2/*CDD.asn"),
    "release2": ("release2/*CAM.asn", "release2/*DENM.asn", "release2/*CDD.asn"),
    "release1": ("release1/*.asn",),
}


def parsed(folder, name):
    files = [str(file) for pattern in _FILES[name] for file in folder.glob(pattern)]
    return asn1tools.parse_files(files, encoding="latin-1")


def compiled(modules, extension_bit=False):
    """Unless asked, a CPM's containers are counted as in the C of other stacks."""
    if "CPM-PDU-Descriptions" in modules:
        counted = modules["CPM-PDU-Descriptions"]["types"]["WrappedCpmContainers"]
        counted["size"] = [(1, 8), None] if extension_bit else [(1, 8)]
    return asn1tools.compile_dict(modules, "uper")


CONTAINERS = {
    1: "OriginatingVehicleContainer",
    2: "OriginatingRsuContainer",
    3: "SensorInformationContainer",
    5: "PerceivedObjectContainer",
}


def decode_cpm(codec, data):
    """The message, and its containers by id."""
    message = codec.decode("CollectivePerceptionMessage", data)
    wrapped = message["payload"]["cpmContainers"]
    return message, {c["containerId"]: codec.decode(CONTAINERS[c["containerId"]], c["containerData"]) for c in wrapped}
