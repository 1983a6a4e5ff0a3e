add_languages('cpp', native: false)
executable(
  'ringside-micro',
  'building.c',
  'main.c',
  'search.c',
  'shim.cc',
  dependencies: [client, dependency('benchmark')],
)
