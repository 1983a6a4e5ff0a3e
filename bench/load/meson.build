executable(
  'ringside-load',
  'checker.c',
  'greeting.c',
  'link_dpdk.c',
  'link_socket.c',
  'main.c',
  'report.c',
  'route.c',
  'session.c',
  'workload.c',
  dependencies: [client, config, dataplane],
  install: true,
)
