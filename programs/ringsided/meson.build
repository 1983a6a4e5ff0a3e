executable(
  'ringsided',
  'config_file.c',
  'cores.c',
  'following.c',
  'http.c',
  'main.c',
  'metrics.c',
  'options.c',
  'startup.c',
  dependencies: [client, control, dataplane, dependency('libevent')],
  install: true,
)
