# For FetchContent, add_subdirectory and cmake --install. Meson builds the tests.
cmake_minimum_required(VERSION 3.21)
file(STRINGS meson.build version_line REGEX "^ *version: " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(opkiln VERSION ${version} LANGUAGES CXX)

include(cmake/opkilnConfig.cmake)
if(NOT TARGET opkiln::opkiln)
  message(FATAL_ERROR "${opkiln_NOT_FOUND_MESSAGE}")
endif()

if(PROJECT_IS_TOP_LEVEL)
  configure_file(cmake/opkilnConfigVersion.cmake.in opkilnConfigVersion.cmake @ONLY)
  install(DIRECTORY include/ops DESTINATION include)
  install(FILES cmake/opkilnConfig.cmake "${PROJECT_BINARY_DIR}/opkilnConfigVersion.cmake"
          DESTINATION share/cmake/opkiln)
endif()
