# The headers and libraries of the toolkit that `toolkit_nvcc` belongs to. It is asked, because
# dependency('cuda') takes CUDA_PATH or /usr/local/cuda whichever nvcc compiles.
toolkit_includes = []
toolkit_folders = []
foreach line : run_command(toolkit_nvcc, '--dryrun', '-E', 'none.cu', check: true).stderr().split('\n')
  if line.startswith('#$ INCLUDES=') or line.startswith('#$ LIBRARIES=')
    # A toolkit's profile quotes its flags, but that of a distribution may not.
    foreach flag : line.contains('"') ? line.split('"') : line.replace('=', ' ').split()
      if flag.startswith('-I')
        toolkit_includes += '-isystem' + flag.substring(2)
      elif flag.startswith('-L') and not flag.endswith('/stubs')
        toolkit_folders += flag.substring(2)
      endif
    endforeach
  endif
endforeach

# Each is looked for as a file first, because find_library() goes on to the system's folders.
toolkit_libraries = {}
foreach name : ['cudart', 'cublasLt']
  foreach folder : toolkit_folders
    if name not in toolkit_libraries and import('fs').is_file(folder / 'lib@0@.so'.format(name))
      library = cpp.find_library(name, dirs: folder)
      toolkit_libraries += {name: declare_dependency(compile_args: toolkit_includes, dependencies: library)}
    endif
  endforeach
endforeach

foreach name, is_needed : {'cudart': nvcc.found(), 'cublasLt': get_option('cublas').enabled()}
  if is_needed and name not in toolkit_libraries
    error('the toolkit of', toolkit_nvcc.full_path(), 'has no lib@0@.so in'.format(name), toolkit_folders)
  endif
endforeach
