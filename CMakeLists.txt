# For FetchContent, add_subdirectory and cmake --install. Meson builds the tests.
cmake_minimum_required(VERSION 3.21)
file(STRINGS meson.build version_line REGEX "^ *version: " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(opkiln VERSION ${version} LANGUAGES CXX)

include(packaging/cmake/opkilnConfig.cmake)
if(NOT TARGET opkiln::opkiln)
  message(FATAL_ERROR "${opkiln_NOT_FOUND_MESSAGE}")
endif()

if(PROJECT_IS_TOP_LEVEL)
  install(DIRECTORY include/ops DESTINATION include)
  install(FILES packaging/cmake/opkilnConfig.cmake packaging/cmake/opkilnConfigVersion.cmake
                packaging/cmake/opkilnGpu.cmake
          DESTINATION share/cmake/opkiln)
endif()
