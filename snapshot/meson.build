snapshot_library = static_library(
  'snapshot',
  'cluster.c',
  'directory.c',
  'file.c',
  'follower.c',
  'format.c',
  'manifest.c',
  'manifest_notes.c',
  'publish.c',
  'sections.c',
  'services.c',
  'snapshot.c',
  'state.c',
  'state_sections.c',
  'view.c',
  dependencies: engine,
  gnu_symbol_visibility: 'hidden',
)
snapshot = declare_dependency(link_with: snapshot_library, dependencies: engine)

subdir('placement')
subdir('placement/analysis')
subdir('config')
