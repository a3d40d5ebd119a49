# Finds Boost.Mp11, all that the library needs of Boost: with the compiler's own headers, among this
# machine's, or else through the wrap. Meson finds no Boost that has only headers.
mp11_dep = declare_dependency()
mp11_flags = []  # For compilers that Meson does not drive.

may_be_the_systems = get_option('wrap_mode') != 'forcefallback'
if not (may_be_the_systems and cpp.has_header('boost/mp11.hpp'))
  python = import('python').find_installation()
  # A cross compiler must see none of this machine's other headers, so Mp11 is copied.
  copy = [python, files('extract.py'), meson.current_build_dir() / 'include']
  if may_be_the_systems and run_command(copy, check: false).returncode() == 0
    mp11_folder = meson.current_build_dir() / 'include'
  else
    mp11_folder = subproject('boost-mp11').get_variable('mp11_folder')
  endif
  mp11_flags = ['-isystem' + mp11_folder]
  mp11_dep = declare_dependency(compile_args: mp11_flags)
endif
