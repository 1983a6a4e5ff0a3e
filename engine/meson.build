engine_library = static_library(
  'engine',
  'error.c',
  'hash.c',
  'hot.c',
  'pages.c',
  'replies.c',
  'responder.c',
  'roster.c',
  'search.c',
  'shares.c',
  'table.c',
  'view.c',
  'wire.c',
  dependencies: [root, xxhash],
  gnu_symbol_visibility: 'hidden',
)
engine = declare_dependency(link_with: engine_library, dependencies: [root, xxhash])
