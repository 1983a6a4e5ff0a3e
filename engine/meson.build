hash_libraries = [dependency('libmd'), dependency('zlib')] # for imported rings
engine_library = static_library(
  'engine',
  'error.c',
  'hash.c',
  'hash_imported.c',
  'hash_md5.c',
  'host.c',
  'hot.c',
  'pages.c',
  'prefix.c',
  'replies.c',
  'responder.c',
  'roster.c',
  'search.c',
  'shares.c',
  'table.c',
  'view.c',
  'wire.c',
  dependencies: [root, xxhash, hash_libraries],
  gnu_symbol_visibility: 'hidden',
)
engine = declare_dependency(link_with: engine_library, dependencies: [root, xxhash, hash_libraries])
