client_library = static_library(
  'client',
  'answer.c',
  'boundary.c',
  'channel.c',
  'endpoint.c',
  'following.c',
  'membership.c',
  'reader.c',
  'remote.c',
  'remote_nodes.c',
  'remote_rows.c',
  'ring.c',
  dependencies: [placement, threads],
  gnu_symbol_visibility: 'hidden',
)
client = declare_dependency(link_with: client_library, dependencies: [placement, threads])

shared_ringside = shared_library(
  'ringside',
  link_whole: client_library,
  dependencies: [placement, threads],
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'ringside.map',
  link_depends: 'ringside.map',
  version: meson.project_version(),
  soversion: 0,
  install: true,
)

# Holds the objects of every internal library that the client depends on.
bundle = static_library('bundle', link_whole: client_library)
custom_target(
  input: [client_library, bundle],
  output: 'libringside.a',
  command: [
    find_program('seal'),
    '@OUTPUT@',
    '@INPUT@',
    find_program('ar'),
    find_program('objcopy'),
    cc.cmd_array(),
  ],
  install: true,
  install_dir: get_option('libdir'),
  install_tag: 'devel',
)

install_headers('ringside.h')
import('pkgconfig').generate(
  shared_ringside,
  description: 'Which nodes own this key, as of which epoch',
  libraries_private: client,
)
