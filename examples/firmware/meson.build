firmware = executable(
  'firmware.elf',
  'block.cpp',
  'main.cpp',
  'mps2.S',
  link_args: ['-nostartfiles', '-Wl,-z,noexecstack', '-T', meson.current_source_dir() / 'mps2.ld'],
  link_depends: 'mps2.ld',
  dependencies: opkiln_dep,
)
