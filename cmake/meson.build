install_data(
  'opkilnConfig.cmake',
  'opkilnConfigVersion.cmake',
  install_dir: get_option('datadir') / 'cmake/opkiln',
)
