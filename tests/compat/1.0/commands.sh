#!/bin/bash
# Run in a copy of this folder, with `opkiln` on the path.
set -eux
include=$(opkiln path include)
opkiln --version
opkiln list depthwise

c++ -std=c++20 -I"$include" api.cpp -o api
[[ $(./api) == ok ]]

# The sources and weights that release 1.0 wrote, on today's headers.
c++ -std=c++20 -I"$include" -I. -shared -fPIC tiny.cpp tiny_weights.cpp -o libtiny.so
opkiln run . tiny_input.npy -o output.npy --name tiny
cmp output.npy tiny_output.npy

opkiln generate kernels.toml -o out --dry-run
opkiln build kernels.toml -o out -Doptimization=0
cc -std=c99 -Iout caller.c out/libkept.a ./libtiny.so -lm -o caller
[[ $(./caller) == ok ]]

opkiln scan tiny.onnx --input-shape x=1x2 --isa portable
opkiln compile tiny.onnx -o again --input-shape 1x2 --name again --isa portable --layout nhwc \
    --workers 2 --no-fuse --no-pack -Doptimization=0
opkiln run again tiny_input.npy -o again.npy
cmp again.npy tiny_output.npy
