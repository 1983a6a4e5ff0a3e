control_sources += files(
  'etcd/address.c',
  'etcd/base64.c',
  'etcd/etcd.c',
  'etcd/gateway.c',
  'etcd/watch.c',
  'stores.c',
)
control_needs += [dependency('libcurl', version: '>=7.80'), dependency('libcrypto'), jansson, threads]
