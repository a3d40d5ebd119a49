"""A program on the Python interface of release 1.1."""

import numpy as np
import opkiln

net = opkiln.load("cpu")
assert [list(each["shape"]) for each in net.inputs] == [[4, 4, 3]]
assert np.array_equal(net(np.load("frame.npy")), np.load("net_output.npy"))
assert issubclass(opkiln.Error, Exception)
