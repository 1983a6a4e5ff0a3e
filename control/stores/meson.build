control_sources += files(
  'copy.c',
  'etcd/address.c',
  'etcd/bodies.c',
  'etcd/etcd.c',
  'etcd/gateway.c',
  'etcd/watch.c',
  'reporter.c',
  'reports.c',
  'stores.c',
  'tracker.c',
)
control_needs += [dependency('libcurl', version: '>=7.80'), dependency('libcrypto'), jansson, threads]
