"""Making a model take a camera's frames in place of its image."""

import numpy as np

from ...camera import LONGEST_SIDE, Camera
from ...refusal import Refusal, quoted
from ..ir.graph import F32, I8, U8, Model, Quantizer, Value, times
from ..ops.builder import builder_of
from ..ops.camera import Preprocess

# Of the kernel's integers: the codes for one level, and for the mean.
MOST_GAIN, MOST_OFFSET = 250, 65000


def channel_axis(image: Value) -> int | None:
    """From the end. Where either would do, the channels come first."""
    is_image = image.rank == 3 or (image.rank == 4 and image.dims[0] == 1)
    if not is_image or max(image.dims) > LONGEST_SIDE or min(image.dims[-3:]) > 3:
        return None
    if image.dtype.kind != "f" and image.dtype not in (I8, U8):
        return None
    found = [axis for count in (3, 1) for axis in (-3, -1) if image.dims[axis] == count]
    return next((axis for axis in found if sorted(image.dims[-3:])[1] > 1), None)


def image_input(model: Model) -> int:
    inputs = model.graph.inputs
    if len(found := [i for i, each in enumerate(inputs) if channel_axis(each)]) == 1:
        return found[0]
    ports = zip(model.input_names, inputs, strict=True)
    listed = ", ".join(f"{quoted(name)} is {times(x.dims)} of {x.dtype}" for name, x in ports)
    raise Refusal(
        "--camera needs exactly one input that is one image of floats or bytes, with 1 or 3 "
        f"channels first or last; {listed or 'there is none'}"
    )


def codes_of(camera: Camera, image: Value, own: Quantizer | None) -> Quantizer | None:
    """Without a mean and a deviation, the levels of 0 to 255 become the codes in their order."""
    if image.dtype.kind == "f":
        return None
    if not camera.mean and not camera.std:
        return Quantizer(1.0, int(np.iinfo(image.dtype).min))
    codes = own or Quantizer()
    step = min(map(abs, camera.std or [1.0])) * codes.scale
    if not MOST_GAIN * step > 1 or max(map(abs, camera.mean or [0.0])) > MOST_OFFSET * step:
        raise Refusal(
            f"with the input's scale of {codes.scale:.3g}, --mean and --std would put nearly every "
            "level outside its codes; both are in levels of 0 to 255"
        )
    return codes


def take_frames(model: Model, camera: Camera) -> None:
    number = image_input(model)
    image = model.graph.inputs[number]
    graph, is_last = builder_of(image), channel_axis(image) == -1
    dims = (1, image.dims[-1], *image.dims[-3:-1]) if is_last else (1, *image.dims[-3:])
    if dims[1] == 1 and any(len(set(x or ())) > 1 for x in (camera.mean, camera.std, camera.fill)):
        raise Refusal("the model takes grey, so --mean, --std and --fill take one number each")
    codes = codes_of(camera, image, model.input_quantizers.get(number))
    frame = graph.inputs[number] = Value(graph, camera.frame_dims, U8)
    graph.names = ["camera"]
    made = graph.add(Preprocess(camera, dims, image.dtype if codes else F32, codes), frame)
    made = graph.transpose(made, [0, 2, 3, 1]) if is_last else made
    graph.replace(image, graph.cast(graph.reshape(made, image.dims), image.dtype))
