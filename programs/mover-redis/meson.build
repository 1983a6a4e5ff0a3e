hiredis = dependency('hiredis', include_type: 'system')
hiredis_ssl = dependency('hiredis_ssl', include_type: 'system', required: false)
openssl = hiredis_ssl.found() ? dependency('openssl') : []

mover_redis = executable(
  'ringside-mover-redis',
  'compare.c',
  'copy.c',
  'fence.c',
  'main.c',
  'report.c',
  'scan.c',
  'server.c',
  'tls.c',
  c_args: hiredis_ssl.found() ? '-DHAVE_HIREDIS_SSL' : [],
  dependencies: [client, config, hiredis, hiredis_ssl, jansson, openssl],
  install: true,
)
