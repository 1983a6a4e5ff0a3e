hash_libraries = [dependency('libmd'), dependency('zlib')] # for imported rings

# xxHash chooses its instructions as it is compiled, so one file is built for those of lanes.h.
in_lanes = []
if host_machine.cpu_family() == 'x86_64'
  in_lanes = static_library(
    'lanes',
    'hash_xxh3.c',
    c_args: ['-mavx512bw', '-mavx512dq', '-mavx512vl', '-mavx512vbmi2', '-mbmi', '-mbmi2'],
    dependencies: [root, xxhash],
    gnu_symbol_visibility: 'hidden',
  ).extract_all_objects(recursive: false)
endif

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
  objects: in_lanes,
  dependencies: [root, xxhash, hash_libraries],
  gnu_symbol_visibility: 'hidden',
)
engine = declare_dependency(link_with: engine_library, dependencies: [root, xxhash, hash_libraries])
