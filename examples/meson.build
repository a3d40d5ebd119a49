example_deps = [opkiln_dep, dependency('threads')]
foreach name : ['box_blur', 'own_pool']
  test(name, executable(name, name + '.cpp', dependencies: example_deps), suite: 'examples')
endforeach

stb = dependency('stb', required: get_option('demo'))
exif = dependency('libexif', required: get_option('demo'))
if stb.found() and exif.found() and cpp.has_header('CLI/CLI.hpp', required: get_option('demo'))
  demo = executable('opkiln-demo', 'demo/main.cpp', 'demo/picture.cpp', dependencies: [opkiln_dep, stb, exif])
endif
