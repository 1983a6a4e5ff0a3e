add_languages('cpp', native: false)
memcached = dependency('libmemcached', required: false) # a baseline
executable(
  'ringside-micro',
  'building.c',
  'imported.c',
  'library.c',
  'main.c',
  'search.c',
  'shim.cc',
  c_args: memcached.found() ? '-DHAVE_LIBMEMCACHED' : [],
  dependencies: [client, dependency('benchmark'), memcached],
)
