ringside_load = executable(
  'ringside-load',
  'checker.c',
  'greeting.c',
  'link_dpdk.c',
  'link_dpdk_open.c',
  'link_socket.c',
  'main.c',
  'report.c',
  'session.c',
  'workload.c',
  c_args: cc.get_supported_arguments('-mprfchw'), # a prefetch for writing, where there is one
  dependencies: [client, control, dataplane],
  install: true,
)

executable('ringside-embedded', 'embedded.c', 'workload.c', dependencies: [client, config, dataplane])
