project(
  'ringside',
  'c',
  version: '0.1.0',
  meson_version: '>=1.0',
  default_options: ['c_std=gnu11', 'optimization=3', 'debug=true', 'warning_level=2', 'werror=true'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DRINGSIDE_VERSION="@0@"'.format(meson.project_version()),
  # Placement must come out the same on every machine.
  '-ffp-contract=off',
  '-Wshadow',
  '-Wmissing-prototypes',
  '-Wvla',
  language: 'c',
)

root = declare_dependency(include_directories: '.')
libm = cc.find_library('m')
threads = dependency('threads')
xxhash = dependency('libxxhash').partial_dependency(compile_args: true) # used in line
yaml = dependency('yaml-0.1')
jansson = dependency('jansson')

dpdk = dependency('libdpdk', version: '>=22.11', include_type: 'system', required: get_option('dpdk'))
embed = find_program('scripts/embed')

subdir('engine')
subdir('snapshot')
subdir('client')
subdir('control')
if dpdk.found()
  subdir('dataplane')
endif
subdir('programs')
if dpdk.found()
  subdir('bench')
endif
subdir('examples')
subdir('packaging')
subdir('tests')
