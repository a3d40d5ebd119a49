# The target opkiln::opkiln, opkiln_add_library() and opkiln_add_model(). This file serves a checkout
# and a wheel, where it lies in packaging/cmake/, and an installation, where it lies in share/cmake/opkiln/.
if(NOT TARGET opkiln::opkiln)
  get_filename_component(_opkiln_root "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)
  if(NOT EXISTS "${_opkiln_root}/include/ops/ops.hpp")
    get_filename_component(_opkiln_root "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  endif()

  find_path(OPKILN_MP11_DIR boost/mp11.hpp HINTS ${Boost_INCLUDE_DIRS} ${BOOST_ROOT} ENV BOOST_ROOT
            PATH_SUFFIXES include DOC "The folder that holds boost/mp11.hpp")
  if(NOT OPKILN_MP11_DIR)
    set(opkiln_FOUND FALSE)
    set(opkiln_NOT_FOUND_MESSAGE
        "opkiln needs Boost.Mp11: install Boost's headers, or set OPKILN_MP11_DIR")
    return()
  endif()

  add_library(opkiln::opkiln INTERFACE IMPORTED GLOBAL)
  set_target_properties(opkiln::opkiln PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${_opkiln_root}/include;${OPKILN_MP11_DIR}"
    INTERFACE_COMPILE_FEATURES cxx_std_20)
  unset(_opkiln_root)
endif()

include("${CMAKE_CURRENT_LIST_DIR}/opkilnGpu.cmake")
_opkiln_allow_cuda_20()

# opkiln_add_library(TARGET MANIFEST [STATIC|SHARED|OBJECT]) generates and builds a manifest's
# kernels. It needs the `opkiln` command, and for CUDA kernels the language CUDA.
function(opkiln_add_library target manifest)
  find_program(OPKILN_COMMAND opkiln REQUIRED)
  get_filename_component(manifest "${manifest}" ABSOLUTE)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.generated")
  # The manifest decides which files there are, so a change to it runs this again.
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${manifest}")
  execute_process(COMMAND "${OPKILN_COMMAND}" generate "${manifest}" -o "${folder}" --dry-run
                  OUTPUT_VARIABLE files OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "\n" ";" files "${files}")
  list(TRANSFORM files PREPEND "${folder}/")

  # Files that do not change keep their times, so a stamp stands for the step.
  add_custom_command(OUTPUT "${folder}.stamp" BYPRODUCTS ${files}
    COMMAND "${OPKILN_COMMAND}" generate "${manifest}" -o "${folder}"
    COMMAND "${CMAKE_COMMAND}" -E touch "${folder}.stamp"
    DEPENDS "${manifest}" "${OPKILN_COMMAND}" VERBATIM)
  add_custom_target(${target}_sources DEPENDS "${folder}.stamp")
  set(host_files ${files})
  set(cuda_shims ${files})
  set(hip_shims ${files})
  list(FILTER host_files EXCLUDE REGEX "\\.(cu|hip)$")
  list(FILTER cuda_shims INCLUDE REGEX "\\.cu$")
  list(FILTER hip_shims INCLUDE REGEX "\\.hip$")
  add_library(${target} ${ARGN} ${host_files})
  add_dependencies(${target} ${target}_sources)
  target_include_directories(${target} PUBLIC "${folder}")
  target_link_libraries(${target} PUBLIC opkiln::opkiln)
  target_compile_features(${target} PUBLIC cxx_std_20)
  # Kernels are of no use unoptimised, and refuse a project's -ffast-math.
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX,HIP>:-fno-fast-math;-ffunction-sections;-fdata-sections>"
    "$<$<AND:$<COMPILE_LANGUAGE:CXX,HIP>,$<NOT:$<CONFIG:MinSizeRel>>>:-O2>")
  if(cuda_shims)
    # What a shim includes decides what is linked, so it must be there before the build.
    execute_process(COMMAND "${OPKILN_COMMAND}" generate "${manifest}" -o "${folder}"
                    OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
    _opkiln_add_cuda(${target} "${cuda_shims}")
  endif()
  if(hip_shims)
    _opkiln_add_hip(${target} "${hip_shims}")
  endif()
endfunction()

# opkiln_add_model(NAME MODEL [OPTION...]) compiles a model into the library NAME, whose header is
# NAME.h. The options are those of `opkiln compile`.
function(opkiln_add_model name model)
  find_program(OPKILN_COMMAND opkiln REQUIRED)
  get_filename_component(model "${model}" ABSOLUTE)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}.generated")
  string(TOLOWER "${name}" own)
  set(made "${folder}/lib${own}.a")
  set(environment "")
  if("--sources" IN_LIST ARGN)
    set(made "${folder}/${own}.cpp" "${folder}/${own}_weights.cpp")
  elseif(CMAKE_CROSSCOMPILING AND NOT "${ARGN}" MATCHES "--cross-file")
    message(FATAL_ERROR "${name}: a cross build needs --cross-file, or for firmware --sources")
  elseif(CMAKE_CXX_COMPILER AND NOT CMAKE_CROSSCOMPILING)
    set(environment "CXX=${CMAKE_CXX_COMPILER}")
  endif()

  if("--sources" IN_LIST ARGN)
    add_library(${name} STATIC ${made})
    target_compile_features(${name} PRIVATE cxx_std_20)
  else()
    add_library(${name} STATIC IMPORTED GLOBAL)
    set_target_properties(${name} PROPERTIES IMPORTED_LOCATION "${made}")
  endif()
  if("${ARGN}" MATCHES "--backend[=;](cuda|hip)")
    # The toolkit that compiles must be the one whose runtime is linked.
    _opkiln_link_gpu_model(${name} ${CMAKE_MATCH_1} tools)
    list(APPEND environment "PATH=${tools}:$ENV{PATH}")
  endif()

  # Files that do not change keep their times, so a stamp stands for the step. External weights lie
  # beside an ONNX file, as a rule under its name.
  file(GLOB external_data "${model}?*")
  add_custom_command(OUTPUT "${folder}.stamp" BYPRODUCTS ${made} "${folder}/${own}.h"
    COMMAND "${CMAKE_COMMAND}" -E env ${environment}
            "${OPKILN_COMMAND}" compile "${model}" -o "${folder}" --name "${own}" ${ARGN}
    COMMAND "${CMAKE_COMMAND}" -E touch "${folder}.stamp"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    DEPENDS "${model}" ${external_data} "${OPKILN_COMMAND}" VERBATIM)
  add_custom_target(${name}_compiled DEPENDS "${folder}.stamp")
  file(MAKE_DIRECTORY "${folder}")
  add_dependencies(${name} ${name}_compiled)
  target_include_directories(${name} INTERFACE "${folder}")
endfunction()
