"""A rig's [v2x] table: where the station is, and where its radio is. The generated code does not depend on it."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from .mount import Metres
from .settings import ANY_CASE, Settings

LOOPBACK = "127.0.0.1"
StationKind = Literal["roadside", "car", "bus", "light_truck", "heavy_truck", "special"]


def host_and_port(address: str) -> tuple[str, int]:
    """A port alone is on loopback."""
    found = re.fullmatch(r"(?:\[([0-9A-Fa-f:.]+(?:%\w+)?)\]:|([\w.-]{1,253}):)?(\d{1,5})", address.strip(), re.ASCII)
    if not found or not 0 < int(found[3]) < 65536:
        raise ValueError(f'should be "HOST:PORT", or a port of this computer, from 1 to 65535, not {address[:80]!r}')
    return found[1] or found[2] or LOOPBACK, int(found[3])


def _as_text(address: Any) -> Any:
    return str(address) if type(address) is int else address


def _checked(address: str) -> str:
    host_and_port(address)
    return address


Address = Annotated[str, BeforeValidator(_as_text), AfterValidator(_checked)]
Latitude = Annotated[float, Field(ge=-90, le=90)]
Longitude = Annotated[float, Field(ge=-180, le=180)]


class V2xSettings(Settings):
    send: Address | None = Field(None, examples=['send = "192.168.1.20:47101" (the radio)'])
    listen: Address | None = Field(None, examples=['listen = "192.168.1.10:47102" (a port alone is on loopback)'])
    position: tuple[Latitude, Longitude] | None = Field(
        None, examples=["position = [45.2180312, 5.8071045] (latitude and longitude in degrees)"]
    )
    heading_deg: float | None = Field(
        None, ge=-360, le=360, examples=["heading_deg = 90.0 (of the x axis, clockwise from true north)"]
    )
    gps: str | None = Field(None, min_length=1, max_length=1024, examples=['gps = "/dev/ttyACM0"'])
    gps_baud: int = Field(9600, ge=300, le=4_000_000, examples=["gps_baud = 9600"])
    antenna: tuple[Metres, Metres] = Field((0.0, 0.0), examples=["antenna = [1.2, 0.0] (x and y on the vehicle)"])
    station_id: int | None = Field(None, ge=0, lt=1 << 32, examples=["station_id = 1001"])
    station_type: Annotated[StationKind, ANY_CASE] | None = Field(None, examples=['station_type = "roadside"'])

    @model_validator(mode="after")
    def _consistent(self) -> "V2xSettings":
        if self.position and self.gps:
            raise ValueError("has both position and gps; keep one")
        if self.position and self.heading_deg is None:
            raise ValueError("position needs heading_deg, the bearing of the x axis, clockwise from true north")
        if (self.send or self.listen) and not (self.position or self.gps):
            raise ValueError("send and listen need the station's place: give gps, or position and heading_deg")
        return self

    @property
    def kind(self) -> StationKind:
        """Unless it is given: roadside where the heading is surveyed, and else a car."""
        return self.station_type or ("car" if self.heading_deg is None else "roadside")

    @property
    def standing(self) -> bool:
        return self.kind == "roadside"
