# The GPU side of opkiln_add_library() and opkiln_add_model(). The default architectures are those of
# meson_options.txt.

# nvcc has had C++20 since 12.0, but CMake knows its flag only from 3.25.2 on.
function(_opkiln_allow_cuda_20)
  if(CMAKE_VERSION VERSION_LESS 3.25.2 AND CMAKE_CUDA_COMPILER_ID STREQUAL "NVIDIA"
     AND CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12)
    set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20 CACHE INTERNAL "")
    set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20 CACHE INTERNAL "")
  endif()
endfunction()

# Whether CMAKE_<language>_ARCHITECTURES may be CMake's own guess. That goes into the cache with a
# help text that -D replaces, and a project's set() hides it.
function(_opkiln_architectures_look_guessed result language)
  set(name CMAKE_${language}_ARCHITECTURES)
  get_property(help CACHE ${name} PROPERTY HELPSTRING)
  set(${result} FALSE PARENT_SCOPE)
  if(help STREQUAL "${language} architectures")
    # A variable that hides the cache entry may equal it. Only a change of the entry shows that.
    set(cached "$CACHE{${name}}")
    set_property(CACHE ${name} PROPERTY VALUE "not hidden")
    if("${${name}}" STREQUAL "not hidden")
      set(${result} TRUE PARENT_SCOPE)
    endif()
    set_property(CACHE ${name} PROPERTY VALUE "${cached}")
  endif()
endfunction()

# CMake's guess is nvcc's default, which is too old for the kernels or lacks the matrix cores.
function(_opkiln_user_chose_cuda_architectures result)
  if(NOT "$ENV{CUDAARCHS}" STREQUAL "")
    # A later run of CMake may lack the variable.
    set(_OPKILN_HAD_CUDAARCHS TRUE CACHE INTERNAL "")
  endif()
  _opkiln_architectures_look_guessed(guessed CUDA)
  set(${result} TRUE PARENT_SCOPE)
  if("${CMAKE_CUDA_ARCHITECTURES}" STREQUAL "")
    set(${result} FALSE PARENT_SCOPE)
  elseif(guessed AND NOT _OPKILN_HAD_CUDAARCHS)
    set(host "")
    if(CMAKE_CUDA_HOST_COMPILER)
      set(host "-ccbin=${CMAKE_CUDA_HOST_COMPILER}")
    endif()
    execute_process(COMMAND "${CMAKE_CUDA_COMPILER}" ${host} --dryrun -E none.cu
                    OUTPUT_VARIABLE steps ERROR_VARIABLE steps)
    if(steps MATCHES "__CUDA_ARCH__=([0-9]+)0 " AND CMAKE_MATCH_1 STREQUAL CMAKE_CUDA_ARCHITECTURES)
      set(${result} FALSE PARENT_SCOPE)
    endif()
  endif()
endfunction()

function(_opkiln_add_cuda target shims)
  if(NOT CMAKE_CUDA_COMPILER_LOADED)
    message(FATAL_ERROR "${target} has CUDA kernels: add CUDA to the languages of project()")
  endif()
  _opkiln_allow_cuda_20()
  target_sources(${target} PRIVATE ${shims})
  set_target_properties(${target} PROPERTIES CUDA_STANDARD 20)
  # The other configurations have an -O of their own, and nvcc warns of a second.
  target_compile_options(${target} PRIVATE
    "$<$<AND:$<COMPILE_LANGUAGE:CUDA>,$<NOT:$<CONFIG:Release,RelWithDebInfo,MinSizeRel>>>:-O2>")
  _opkiln_user_chose_cuda_architectures(chosen)
  if(NOT chosen)
    set_target_properties(${target} PROPERTIES CUDA_ARCHITECTURES "75-real;80-real;87-real;90")
  endif()
  foreach(shim IN LISTS shims)
    file(STRINGS "${shim}" includes_cublas REGEX "<ops/backend/cublas\\.hpp>")
    if(includes_cublas)
      # With the language enabled, this is the toolkit of the compiler.
      find_package(CUDAToolkit REQUIRED)
      target_link_libraries(${target} PUBLIC CUDA::cublasLt)
      break()
    endif()
  endforeach()
endfunction()

function(_opkiln_add_hip target shims)
  set(architectures ${CMAKE_HIP_ARCHITECTURES})
  _opkiln_architectures_look_guessed(guessed HIP)
  if(guessed OR "${architectures}" STREQUAL "")
    # The guess stays, because it is this machine's card if there is one.
    list(APPEND architectures gfx90a gfx1030)
    list(REMOVE_DUPLICATES architectures)
  endif()
  if(NOT CMAKE_HIP_COMPILER_LOADED)
    _opkiln_add_with_hipcc(${target} "${shims}" "${architectures}")
    return()
  endif()
  target_sources(${target} PRIVATE ${shims})
  set_target_properties(${target} PROPERTIES HIP_STANDARD 20 HIP_ARCHITECTURES "${architectures}")
endfunction()

# Sets OPKILN_HIPCC, and OPKILN_HIP_RUNTIME to the library that goes with it.
function(_opkiln_find_hip)
  find_program(OPKILN_HIPCC hipcc PATHS /opt/rocm/bin REQUIRED)
  file(REAL_PATH "${OPKILN_HIPCC}" hipcc)
  get_filename_component(rocm "${hipcc}/../.." ABSOLUTE)
  find_library(OPKILN_HIP_RUNTIME amdhip64 HINTS "${rocm}/lib" REQUIRED)
endfunction()

# Links a model that `opkiln compile` builds for the backend. `tools` is set to its compiler's folder.
function(_opkiln_link_gpu_model target backend tools)
  if(backend STREQUAL "cuda")
    find_package(CUDAToolkit REQUIRED)
    get_target_property(runtime CUDA::cudart IMPORTED_LOCATION)
    set(folder "${CUDAToolkit_BIN_DIR}")
  else()
    _opkiln_find_hip()
    set(runtime "${OPKILN_HIP_RUNTIME}")
    get_filename_component(folder "${OPKILN_HIPCC}" DIRECTORY)
  endif()
  target_link_libraries(${target} INTERFACE "${runtime}" stdc++ m)
  set(${tools} "${folder}" PARENT_SCOPE)
endfunction()

# For a project without the language HIP, which CMake 3.25 cannot enable with Debian's ROCm.
function(_opkiln_add_with_hipcc target shims architectures)
  _opkiln_find_hip()
  target_link_libraries(${target} PUBLIC "${OPKILN_HIP_RUNTIME}")
  get_target_property(includes opkiln::opkiln INTERFACE_INCLUDE_DIRECTORIES)
  get_target_property(kind ${target} TYPE)
  list(TRANSFORM includes PREPEND -I)
  list(TRANSFORM architectures PREPEND --offload-arch=)
  separate_arguments(flags NATIVE_COMMAND "${CMAKE_HIP_FLAGS}")
  foreach(shim IN LISTS shims)
    add_custom_command(OUTPUT "${shim}.o" DEPENDS "${shim}" DEPFILE "${shim}.d"
      COMMAND "${OPKILN_HIPCC}" ${flags} -std=c++20 -O2 -fno-fast-math -fPIC ${includes}
              ${architectures} -MD -MF "${shim}.d" -x hip -c "${shim}" -o "${shim}.o"
      VERBATIM)
    target_sources(${target} PRIVATE "${shim}.o")
    if(kind STREQUAL "OBJECT_LIBRARY")
      # Its users get only the objects that CMake compiles itself.
      target_link_libraries(${target} INTERFACE "${shim}.o")
    endif()
  endforeach()
endfunction()
