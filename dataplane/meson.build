multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()
filter = custom_target(
  input: 'filter.bpf.c',
  output: 'filter.bpf.o',
  depend_files: 'filter.h',
  command: [
    find_program('clang'), '-target', 'bpf', '-O2', '-g', '-Wall', '-Werror',
    '-I', meson.project_source_root(), '-I', '/usr/include' / multiarch,
    '-c', '@INPUT@', '-o', '@OUTPUT@',
  ],
)
filter_bytes = custom_target(
  input: filter,
  output: 'filter.bpf.inc',
  command: [embed, '@INPUT@'],
  capture: true,
)

dataplane_needs = [engine, dpdk, cc.find_library('rte_bus_vdev'), dependency('libbpf'), threads]
dataplane_library = static_library(
  'dataplane',
  'address.c',
  'device.c',
  'eal.c',
  'epochs.c',
  'forward/deliver.c',
  'forward/flows.c',
  'forward/forward.c',
  'forward/match.c',
  'forward/routes.c',
  'neighbour.c',
  'parse.c',
  'port.c',
  'queue_device.c',
  'queue_socket.c',
  'resolve.c',
  'wide.c',
  'worker.c',
  'xdp.c',
  'xdp_traffic.c',
  filter_bytes,
  dependencies: dataplane_needs,
)
dataplane = declare_dependency(link_with: dataplane_library, dependencies: dataplane_needs)
