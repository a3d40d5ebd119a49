"""A generated library through cffi, which reads the types from the C header itself."""

import re

import cffi
import numpy as np
from outside import run


class Refused(Exception):
    pass


class Library:
    def __init__(self, folder, name):
        header = re.sub("#include.*", "", (folder / f"{name}.h").read_text())
        (folder / "bare.h").write_text(header)
        self.ffi = cffi.FFI()
        self.ffi.cdef(run("cc", "-E", "-P", folder / "bare.h"))
        self.c = self.ffi.dlopen(str(folder / f"lib{name}.so"))
        self.name = name

    def call(self, function, *arguments):
        error = self.ffi.new("opkiln_error*")
        if code := getattr(self.c, f"{self.name}_{function}")(*arguments, error):
            raise Refused(f"{code}: {self.ffi.string(error.message).decode()}")

    def sized(self, kind, **fields):
        return self.ffi.new(
            f"opkiln_{kind}*", {"struct_size": self.ffi.sizeof(f"opkiln_{kind}")} | fields
        )

    def pointer(self, array, kind="void"):
        return self.ffi.cast(f"{kind}*", array.ctypes.data)

    def tensor(self, array):
        return {"data": self.pointer(array)}

    def weights(self, filter, bias=None, scales=None, format=0):
        fields = {"filter": self.pointer(filter), "filter_size": filter.size, "format": format}
        if bias is not None:
            fields |= {"bias": self.pointer(bias), "bias_size": bias.size}
        if scales is not None:
            fields |= {"scales": self.pointer(scales, "float"), "scale_count": scales.size}
        return self.sized("weights", **fields)

    def plan(self, kernel, **problem):
        plan = self.ffi.new("opkiln_plan*")
        words = [self.ffi.new("char[]", word.encode()) for word in kernel.split()]
        self.call(
            "plan", plan, self.ffi.new("opkiln_kernel*", words), self.sized("problem", **problem)
        )
        return plan

    def run(self, plan, resources=None, **arguments):
        resources = resources or {}
        needs = self.sized("description")
        self.call("describe", plan, resources.get("workers", 1), needs)
        workspace = np.empty(needs.plain_workspace_bytes, np.uint8)
        context = self.sized(
            "context",
            workspace=self.pointer(workspace),
            workspace_bytes=workspace.size,
            **resources,
        )
        self.call("run", plan, self.sized("arguments", **arguments), context)
