# cmake -B out -Dopkiln_DIR="$(opkiln path cmake)" -DCMAKE_BUILD_TYPE=Release
# cmake --build out && out/pipeline
cmake_minimum_required(VERSION 3.21)
project(pipeline CXX)

find_package(opkiln 1.0 REQUIRED)
find_package(Threads REQUIRED)
add_executable(pipeline main.cpp)
target_link_libraries(pipeline PRIVATE opkiln::opkiln Threads::Threads)
