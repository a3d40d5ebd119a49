# This file lies in packaging/cmake/ of a checkout or a wheel, or in
# share/cmake/opkiln/ of an installation.
find_file(_opkiln_header include/ops/version.h NO_CACHE NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH
          PATHS "${CMAKE_CURRENT_LIST_DIR}/../.." "${CMAKE_CURRENT_LIST_DIR}/../../..")
file(STRINGS "${_opkiln_header}" _opkiln_numbers REGEX "^#define OPKILN_VERSION_")
list(TRANSFORM _opkiln_numbers REPLACE ".* " "")
list(JOIN _opkiln_numbers . PACKAGE_VERSION)

# A program written against a release works with every later one.
if(NOT PACKAGE_VERSION VERSION_LESS PACKAGE_FIND_VERSION)
  set(PACKAGE_VERSION_COMPATIBLE TRUE)
endif()
if(PACKAGE_VERSION VERSION_EQUAL PACKAGE_FIND_VERSION)
  set(PACKAGE_VERSION_EXACT TRUE)
endif()
