#!/bin/bash
# Run in a copy of this folder, with `opkiln`, its `python` and nvcc on the path.
set -eux
include=$(opkiln path include)

c++ -std=c++20 -I"$include" api.cpp -o api
[[ $(./api) == ok ]]

# The folders that release 1.1 wrote, on today's headers.
c++ -std=c++20 -I"$include" -Icpu -shared -fPIC cpu/net{,_weights}.cpp -o cpu/libnet.so
opkiln run cpu frame.npy -o output.npy
cmp output.npy net_output.npy
opkiln report cpu -o report.html
grep -q max_pool report.html
python user.py

c++ -std=c++20 -I"$include" -Imcu -shared -fPIC mcu/codes{,_weights}.cpp -o mcu/libcodes.so
opkiln run mcu codes_input.npy -o output.npy
cmp output.npy codes_output.npy

nvcc -std=c++20 -I"$include" -Igpu -arch=compute_75 -c gpu/net.cu -o gpu/net.o

# The caller has the header of release 1.1, beside it.
opkiln build kernels.toml -o out -Doptimization=0
cc -std=c99 caller.c out/libkept.a -lm -o caller
[[ $(./caller) == ok ]]

opkiln scan net.onnx --backend hip --precision f16
opkiln compile net.onnx -o frames --sources --camera nv12:8x4 --mirror --fit letterbox --mean 1,2,3 --std 2
opkiln compile codes.tflite -o firmware --sources --ram 8K --callers-arena --messages
