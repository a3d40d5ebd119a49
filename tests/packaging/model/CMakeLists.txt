cmake_minimum_required(VERSION 3.21)
project(user C)

find_package(opkiln REQUIRED)
opkiln_add_model(net net.onnx --camera nv12:4x2 --rotate 90 --isa portable)
add_executable(app main.c)
target_link_libraries(app PRIVATE net)
