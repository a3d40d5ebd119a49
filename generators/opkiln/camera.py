"""The options with which a compiled model takes a camera's frames."""

import argparse
import re
from dataclasses import dataclass, fields

from .refusal import Refusal, choose, quoted

Levels = tuple[float, ...]  # One for all channels, or those of red, green and blue.
# The bytes of a pixel, as the last axis of OpenCV's array. Planes lie one below the other.
PACKED_FORMATS = {"yuyv": 2, "uyvy": 2, "rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4}
PLANAR_FORMATS = ["nv12", "nv21", "i420"]
FORMATS = [*PLANAR_FORMATS, *PACKED_FORMATS, "grey"]
ROTATIONS = {0: None, 90: "clockwise", 180: "half", 270: "counterclockwise"}
LONGEST_SIDE = 1 << 14


@dataclass(frozen=True)
class Camera:
    format: str
    width: int
    height: int
    rotate: int = 0
    mirror: bool = False
    fit: str = "stretch"
    sampling: str = "bilinear"
    color_space: str = "bt601"
    bgr: bool = False
    fill: Levels | None = None
    mean: Levels | None = None
    std: Levels | None = None

    @property
    def frame_dims(self) -> tuple[int, ...]:
        if self.format in PACKED_FORMATS:
            return self.height, self.width, PACKED_FORMATS[self.format]
        return self.height * 3 // 2 if self.format in PLANAR_FORMATS else self.height, self.width


def levels(text: str) -> Levels:
    found = tuple(map(float, text.split(",")))
    if len(found) not in (1, 3) or not all(abs(each) < 1e6 for each in found):
        raise argparse.ArgumentTypeError("give R,G,B or one number, in levels of 0 to 255")
    return found


def add_camera_arguments(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("camera", argument_default=argparse.SUPPRESS)
    add = group.add_argument
    add("--camera", metavar="nv12:1920x1080", help=f"take frames in one of: {', '.join(FORMATS)}")
    add("--rotate", type=int, choices=list(ROTATIONS), help="clockwise, in degrees")
    add("--mirror", action="store_true", help="swap left and right, after the rotation")
    add("--fit", choices=["stretch", "letterbox", "center-crop"], help="by default stretch")
    add("--sampling", choices=["bilinear", "nearest", "area"], help="by default bilinear")
    spaces = ["bt601", "bt601-full", "bt709", "bt709-full"]
    add("--color-space", choices=spaces, help="of YUV; by default bt601, in limited range")
    add("--bgr", action="store_true", help="the model takes blue first")
    add("--fill", type=levels, metavar="R,G,B", help="of a letterbox's bars; by default black")
    add("--mean", type=levels, metavar="R,G,B", help="is subtracted from levels of 0 to 255")
    add("--std", type=levels, metavar="R,G,B", help="then divides them")


def read_camera(given: argparse.Namespace) -> Camera | None:
    options = {x.name: getattr(given, x.name) for x in fields(Camera) if x.name in given}
    if "camera" not in given:
        if options:
            raise Refusal(f"--{next(iter(options)).replace('_', '-')} needs --camera")
        return None
    text = given.camera.lower().replace("\N{MULTIPLICATION SIGN}", "x").replace("gray", "grey")
    if not (found := re.fullmatch(r"(\w+):(\d{1,9})x(\d{1,9})", text, re.ASCII)):
        raise Refusal(f"--camera is {quoted(given.camera)}, but must have the form nv12:1920x1080")
    camera = Camera(choose("format", found[1], FORMATS), int(found[2]), int(found[3]), **options)
    if not all(1 <= side <= LONGEST_SIDE for side in (camera.width, camera.height)):
        raise Refusal(f"--camera: the width and the height must be from 1 to {LONGEST_SIDE}")
    if camera.format in PLANAR_FORMATS and (camera.width % 2 or camera.height % 2):
        raise Refusal(f"--camera: {camera.format} needs an even width and height")
    if PACKED_FORMATS.get(camera.format) == 2 and camera.width % 2:
        raise Refusal(f"--camera: {camera.format} needs an even width")
    if any(abs(each) < 1e-6 for each in camera.std or ()):
        raise Refusal("--std must not be 0")
    if not all(0 <= each <= 255 for each in camera.fill or ()):
        raise Refusal("--fill must be from 0 to 255")
    return camera
