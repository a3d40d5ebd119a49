project('boost-mp11', 'cpp', license: 'BSL-1.0')

mp11_folder = meson.current_source_dir() / 'include'
