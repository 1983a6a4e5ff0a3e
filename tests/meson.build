cmocka = dependency('cmocka', required: get_option('tests'))
if not cmocka.found()
  subdir_done()
endif

support_library = static_library('support', 'unit/support.c', dependencies: [cmocka, config])
support = declare_dependency(link_with: support_library, dependencies: [cmocka, config])

# Each folder adds its programs: a path without .c, and what it needs beyond the support library.
unit_tests = {}
subdir('unit/engine')
subdir('unit/snapshot')
subdir('unit/placement')
subdir('unit/analysis')
subdir('unit/client')
subdir('unit/etcd')
subdir('unit/import')
subdir('unit/transition')
subdir('unit/health')

foreach path, needs : unit_tests
  program = executable(
    path.underscorify(),
    'unit' / path + '.c',
    c_args: '-Wno-unused-parameter', # cmocka passes every test a state
    dependencies: [support, needs],
  )
  test(path, program, timeout: 300)
endforeach

subdir('fuzz')
