install_data(
  'opkilnConfig.cmake',
  'opkilnConfigVersion.cmake',
  'opkilnGpu.cmake',
  install_dir: get_option('datadir') / 'cmake/opkiln',
)
