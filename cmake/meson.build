# Installs the package that CMake's find_package reads.
cmake_folder = get_option('datadir') / 'cmake/opkiln'
install_data('opkilnConfig.cmake', install_dir: cmake_folder)
configure_file(
  input: 'opkilnConfigVersion.cmake.in',
  output: 'opkilnConfigVersion.cmake',
  configuration: {'PROJECT_VERSION': meson.project_version()},
  install_dir: cmake_folder,
)
