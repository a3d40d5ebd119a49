project('user', 'c')

net = custom_target(
  input: 'net.onnx',
  output: ['net.h', 'libnet.a'],
  command: [find_program('opkiln'), 'compile', '@INPUT@', '-o', '@OUTDIR@',
            '--camera', 'nv12:4x2', '--rotate', '90', '--isa', 'portable'],
)
net_dep = declare_dependency(sources: net[0], link_with: net[1])
executable('app', 'main.c', dependencies: net_dep)
