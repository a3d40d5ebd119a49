"""Rotates a NumPy image through ctypes: python3 turn.py out/libcamera.so"""

import ctypes
import sys
from ctypes import c_char_p, c_size_t, c_ssize_t, c_void_p

import numpy as np
from numpy.typing import NDArray

Four = c_ssize_t * 4


# These follow camera.h. Fields that stay zero are merged into `rest`.
class Problem(ctypes.Structure):
    _fields_ = (("struct_size", c_size_t), ("input", Four), ("rest", c_size_t * 41))


class Tensor(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("shape", Four), ("strides", Four), ("dl_tensor", c_void_p))


class Arguments(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("src", Tensor),
        ("dst", Tensor),
        ("rest", c_size_t * 45),
    )


def tensor_of(image: NDArray[np.uint8]) -> Tensor:
    """Rows, columns and channels. A region of a larger image needs no copy."""
    height, width, channels = image.shape
    row, pixel, plane = image.strides
    return Tensor(
        image.ctypes.data, Four(1, channels, height, width), Four(row * height, plane, row, pixel)
    )


def rotate(camera: ctypes.CDLL, image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    turned = np.empty((image.shape[1], image.shape[0], image.shape[2]), np.uint8)
    src, dst = tensor_of(image), tensor_of(turned)
    plan = (c_void_p * 320)()
    error = ctypes.create_string_buffer(256)
    kernel = (c_char_p * 4)(b"rotate", b"u8", b"nhwc", b"cpu")
    problem = Problem(ctypes.sizeof(Problem), src.shape)
    arguments = Arguments(ctypes.sizeof(Arguments), src, dst)
    if camera.camera_plan(plan, kernel, ctypes.byref(problem), error) or camera.camera_run(
        plan, ctypes.byref(arguments), None, error
    ):
        raise ValueError(error.value.decode())
    return turned


if __name__ == "__main__":
    region = np.random.default_rng().integers(256, size=(480, 640, 3), dtype=np.uint8)[10:, 20:300]
    same = np.array_equal(rotate(ctypes.CDLL(sys.argv[1]), region), np.rot90(region, -1))
    print("agrees with NumPy" if same else "differs from NumPy")
    sys.exit(not same)
