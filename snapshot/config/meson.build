config_library = static_library(
  'config',
  'cluster_assignment.c',
  'cluster_read.c',
  'cluster_write.c',
  'document.c',
  'import/cassandra.c',
  'import/import.c',
  'import/libmemcached.c',
  'import/nginx.c',
  'import/redis.c',
  'import/report.c',
  'import/twemproxy.c',
  'key_lines.c',
  'options.c',
  'text.c',
  dependencies: [placement, yaml, jansson],
)
config = declare_dependency(link_with: config_library, dependencies: [placement, yaml, jansson])
