client_library = static_library(
  'client',
  'answer.c',
  'boundary.c',
  'channel.c',
  'endpoint.c',
  'following.c',
  'reader.c',
  'remote.c',
  'remote_nodes.c',
  'ring.c',
  dependencies: [placement, threads],
  gnu_symbol_visibility: 'hidden',
)
client = declare_dependency(link_with: client_library, dependencies: [placement, threads])
