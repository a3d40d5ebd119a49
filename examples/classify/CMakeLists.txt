cmake_minimum_required(VERSION 3.21)
project(classify CXX)

find_package(opkiln REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(pictures REQUIRED IMPORTED_TARGET stb libexif)

set(MODEL "" CACHE FILEPATH "An ONNX file that takes one picture, and gives a logit for each label")
opkiln_add_model(classifier "${MODEL}")

add_executable(classify main.cpp ../demo/picture.cpp)
target_link_libraries(classify PRIVATE
  classifier opkiln::opkiln nlohmann_json::nlohmann_json PkgConfig::pictures)
