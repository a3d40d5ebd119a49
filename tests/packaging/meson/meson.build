project('user', 'c', 'cpp', default_options: ['cpp_std=c++20'])

opkiln_dep = dependency('opkiln')  # Installed, or else from subprojects/opkiln.wrap.
executable('from_headers', 'turn.cpp', dependencies: opkiln_dep)

opkiln = find_program('opkiln', required: false)
if opkiln.found()
  generate = [opkiln, 'generate', files('tiny.toml'), '-o']
  tiny = custom_target(
    output: run_command(generate, '.', '--dry-run', check: true).stdout().split(),
    command: [generate, '@OUTDIR@'],
  )
  executable('from_manifest', 'turn.c', tiny, dependencies: opkiln_dep)
endif
