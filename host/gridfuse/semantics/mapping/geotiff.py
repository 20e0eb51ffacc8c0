"""A tile's layers as GeoTIFF files, and a whole map's as GDAL mosaics."""

from __future__ import annotations

import io
from pathlib import Path
from xml.sax.saxutils import escape

import numpy as np
import tifffile
from numpy.typing import NDArray

from gridfuse_codegen.errors import GridfuseError

from ...earth import WEB_MERCATOR_EPSG
from ...sinks.whole_file import write_whole
from ..classes import UNLABELLED
from .manifest import TILE, Key, Manifest

Bytes = NDArray[np.uint8]
LABELS, OCCUPANCY, PROBABILITIES = "labels", "occupancy", "probabilities"
LAYERS = (LABELS, OCCUPANCY, PROBABILITIES)
UNSEEN, FREE, OBSTACLE = range(3)

_PIXEL_SCALE, _TIE_POINT, _GEO_KEYS, _NO_DATA = 33550, 33922, 34735, 42113
_MODEL, _RASTER, _PROJECTION, _UNITS = 1024, 1025, 3072, 3076
_PROJECTED, _AREA, _METRE, _USER_DEFINED = 1, 1, 9001, 32767
_BLANK = {LABELS: UNLABELLED, OCCUPANCY: UNSEEN}
_SOURCE = (
    '<SimpleSource><SourceFilename relativeToVRT="1">{}</SourceFilename><SourceBand>{}</SourceBand>'
    '<SrcRect xOff="0" yOff="0" xSize="{side}" ySize="{side}"/>'
    '<DstRect xOff="{}" yOff="{}" xSize="{side}" ySize="{side}"/></SimpleSource>'
)


def _palette(manifest: Manifest, layer: str) -> Bytes | None:
    if layer == OCCUPANCY:
        return np.array([(205, 205, 205), (254, 254, 254), *[(0, 0, 0)] * 254], np.uint8)
    return manifest.class_set.palette if layer == LABELS else None


def _top_left(manifest: Manifest, key: Key) -> tuple[float, float, float]:
    """A tile's corner and the size of a cell, in the files' coordinates."""
    x, y = manifest.corner((key[0], key[1] + 1))
    if (earth := manifest.georeference) is None:
        return x, y, manifest.resolution
    return *earth.to_mercator(x, y), manifest.resolution * earth.stretch


def write_layer(stem: Path, layer: str, cells: Bytes, manifest: Manifest, key: Key) -> None:
    """`cells` are [row = y, column = x], after the class for probabilities. The file has north at the top."""
    x, y, size = _top_left(manifest, key)
    keys = {_MODEL: _PROJECTED, _RASTER: _AREA, _PROJECTION: WEB_MERCATOR_EPSG}
    if manifest.georeference is None:
        keys = {_MODEL: _USER_DEFINED, _RASTER: _AREA, _UNITS: _METRE}
    directory = [1, 1, 0, len(keys), *(part for name, value in keys.items() for part in (name, 0, 1, value))]
    tags: list[tuple[int, str, int, object, bool]] = [
        (_PIXEL_SCALE, "d", 3, (size, size, 0), True),
        (_TIE_POINT, "d", 6, (0, 0, 0, x, y, 0), True),
        (_GEO_KEYS, "H", len(directory), directory, True),
    ]
    tags += [(_NO_DATA, "s", 0, str(_BLANK[layer]), True)] if layer in _BLANK else []
    palette, content = _palette(manifest, layer), io.BytesIO()
    tifffile.imwrite(
        content,
        np.flip(cells, -2),
        photometric="minisblack" if palette is None else "palette",
        planarconfig="separate" if palette is None else None,
        colormap=None if palette is None else palette.T.astype(np.uint16) * 257,
        tile=(TILE, TILE),
        compression="zlib",
        compressionargs={"level": 1},
        extratags=tags,
        metadata=None,
        software="gridfuse",
        maxworkers=1,
    )
    write_whole(Path(f"{stem}.{layer}.tif"), content.getvalue())


def read_layer(stem: Path, layer: str, classes: int) -> Bytes:
    file, shape = Path(f"{stem}.{layer}.tif"), (classes, TILE, TILE) if layer == PROBABILITIES else (TILE, TILE)
    try:
        with tifffile.TiffFile(file) as tiff:
            page = tiff.pages.first
            if page.shape != shape or page.dtype != np.uint8 or page.chunks[-1] > TILE or page.tilelength > TILE:
                raise ValueError(f"it holds {page.dtype} of shape {page.shape}, not uint8 of shape {shape}")
            cells = page.asarray(maxworkers=1)
    except Exception as error:  # tifffile takes each tag's type and count as it finds them, and fails in any way
        raise GridfuseError(f"{file}: this tile of the map cannot be read: {error}") from None
    return np.flip(cells, -2)


def mosaic(manifest: Manifest, layer: str) -> bytes:
    """A .vrt file, through which GDAL and QGIS open all tiles as one picture."""
    keys = list(manifest.tile_keys())
    (left, bottom), (right, top) = np.min(keys, axis=0).tolist(), np.max(keys, axis=0).tolist()
    x, y, size = _top_left(manifest, (left, top))
    lines = [f'<VRTDataset rasterXSize="{(right - left + 1) * TILE}" rasterYSize="{(top - bottom + 1) * TILE}">']
    lines += [f"<SRS>EPSG:{WEB_MERCATOR_EPSG}</SRS>"] if manifest.georeference else []
    lines.append(f"<GeoTransform>{x!r}, {size!r}, 0, {y!r}, 0, {-size!r}</GeoTransform>")
    names, palette = list(map(escape, manifest.class_set.names)), _palette(manifest, layer)
    for band, name in enumerate(names if palette is None else [layer], 1):
        lines.append(f'<VRTRasterBand dataType="Byte" band="{band}"><Description>{name}</Description>')
        if palette is not None:
            lines.append(f"<NoDataValue>{_BLANK[layer]}</NoDataValue><ColorInterp>Palette</ColorInterp><ColorTable>")
            lines += ['<Entry c1="{}" c2="{}" c3="{}" c4="255"/>'.format(*colour) for colour in palette.tolist()]
            categories = names if layer == LABELS else ("unseen", "free", "obstacle")
            lines += [
                "</ColorTable><CategoryNames>",
                *map("<Category>{}</Category>".format, categories),
                "</CategoryNames>",
            ]
        for key in keys:
            place = (key[0] - left) * TILE, (top - key[1]) * TILE
            lines.append(_SOURCE.format(f"{manifest.stem(key)}.{layer}.tif", band, *place, side=TILE))
        lines.append("</VRTRasterBand>")
    return "\n".join([*lines, "</VRTDataset>\n"]).encode()
