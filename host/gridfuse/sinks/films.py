"""GIF and MP4 files, written picture by picture so that their length costs no memory."""

from __future__ import annotations

import contextlib
import shutil
import subprocess
import tempfile
from abc import ABC, abstractmethod
from io import BytesIO
from pathlib import Path

from PIL import GifImagePlugin, Image

from gridfuse_codegen.errors import GridfuseError


class Film(ABC):
    ticks_per_s: int
    shortest_ticks: int
    last_ticks: int

    def __init__(self) -> None:
        self.count = 0
        self._shown: tuple[Image.Image, int] | None = None

    def wants(self, seconds: float) -> bool:
        """Whether the picture before has been on screen for long enough."""
        return self._shown is None or round(seconds * self.ticks_per_s) - self._shown[1] >= self.shortest_ticks

    def add(self, picture: Image.Image, seconds: float) -> None:
        tick = round(seconds * self.ticks_per_s)
        if self._shown:
            self._write(self._shown[0], tick - self._shown[1])
        self._shown, self.count = (picture, tick), self.count + 1

    def close(self) -> None:
        try:
            if self._shown:
                self._write(self._shown[0], self.last_ticks)
        finally:
            self._finish()

    @abstractmethod
    def _write(self, picture: Image.Image, ticks: int) -> None: ...

    @abstractmethod
    def _finish(self) -> None: ...


class Gif(Film):
    """Pictures with a palette share the first one's. Each photograph gets its own."""

    ticks_per_s, shortest_ticks, last_ticks = 100, 7, 100

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._file = path.open("wb")

    def _write(self, picture: Image.Image, ticks: int) -> None:
        if own_palette := picture.mode != "P":
            picture = picture.quantize(method=Image.Quantize.FASTOCTREE)
        if not self._file.tell():
            self._file.writelines(GifImagePlugin.getheader(picture, info={"loop": 0, "optimize": False})[0])
        self._file.writelines(GifImagePlugin.getdata(picture, duration=10 * ticks, include_color_table=own_palette))

    def _finish(self) -> None:
        with self._file:
            self._file.write(b";")


class Mp4(Film):
    """H.264, by the ffmpeg program."""

    ticks_per_s, shortest_ticks, last_ticks = 30, 1, 3

    def __init__(self, path: Path) -> None:
        super().__init__()
        source = f"-f image2pipe -c:v ppm -r {self.ticks_per_s} -i pipe:"
        target = "-c:v libx264 -preset veryfast -crf 20 -pix_fmt yuv420p -movflags +faststart -f mp4"
        command = [_ffmpeg(), "-v", "error", "-y", *source.split(), *target.split(), f"file:{path}"]
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._encoder = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=self._log)

    def _write(self, picture: Image.Image, ticks: int) -> None:
        assert self._encoder.stdin is not None
        picture.convert("RGB").save(ppm := BytesIO(), "PPM")
        self._encoder.stdin.writelines([ppm.getbuffer()] * ticks)

    def _finish(self) -> None:
        with self._log:
            with contextlib.suppress(BrokenPipeError):
                self._encoder.communicate()
            if self._encoder.wait() and self.count:
                self._log.seek(0)
                raise GridfuseError(f"ffmpeg failed: {self._log.read(2000).decode(errors='replace').strip()}")


def _ffmpeg() -> str:
    if found := shutil.which("ffmpeg"):
        return found
    raise GridfuseError("an MP4 needs the ffmpeg program on the PATH (apt-get install ffmpeg); a GIF needs nothing")
