"""The arrays and attributes of an ONNX file."""

import math
from pathlib import Path, PurePosixPath

import numpy as np
import onnx
from onnx import external_data_helper, helper, numpy_helper

from ....refusal import Refusal, quoted
from ...ir.graph import Array, PastLimit
from ...limits import MOST_ELEMENTS
from ..faults import one_line
from .node import Attribute


def external_bytes(tensor: onnx.TensorProto, folder: Path) -> bytes:
    """ONNX's own loader refuses links, of which a Hugging Face cache is made."""
    where = external_data_helper.ExternalDataInfo(tensor)
    name = PurePosixPath(where.location.replace("\\", "/"))
    if name.is_absolute() or ".." in name.parts or not (folder / name).is_file():
        raise Refusal(f"its external data {quoted(where.location)} is no file beside the model")
    with (folder / name).open("rb") as stream:
        stream.seek(where.offset or 0)
        most = 16 * math.prod(tensor.dims) + 1
        return stream.read(min(where.length or most, most))


def read_tensor(tensor: onnx.TensorProto | onnx.SparseTensorProto, folder: Path) -> Array:
    if (count := math.prod(tensor.dims)) > MOST_ELEMENTS:
        raise PastLimit(f"a constant has {count} elements; the limit is {MOST_ELEMENTS}")
    try:
        if isinstance(tensor, onnx.SparseTensorProto):
            values, places = (read_tensor(each, folder) for each in (tensor.values, tensor.indices))
            dense = np.zeros(tuple(tensor.dims), values.dtype)
            dense[
                np.unravel_index(places, dense.shape) if places.ndim == 1 else tuple(places.T)
            ] = values
            return dense
        if external_data_helper.uses_external_data(tensor):
            data = external_bytes(tensor, folder)
            tensor = onnx.TensorProto(dims=tensor.dims, data_type=tensor.data_type, raw_data=data)
        return numpy_helper.to_array(tensor)
    except (ValueError, LookupError, TypeError, OSError) as fault:
        raise Refusal(f"its data, or external data, is damaged: {one_line(fault)}") from None


def read_attribute(attribute: onnx.AttributeProto, folder: Path) -> Attribute:
    def plain(value: Attribute) -> Attribute:
        if isinstance(value, onnx.TensorProto | onnx.SparseTensorProto):
            return read_tensor(value, folder)
        if isinstance(value, list):
            return list(map(plain, value))
        return value.decode("utf-8", "replace") if isinstance(value, bytes) else value

    return plain(helper.get_attribute_value(attribute))
