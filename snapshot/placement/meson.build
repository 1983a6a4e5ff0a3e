placement_library = static_library(
  'placement',
  'diff.c',
  'diversity.c',
  'placement.c',
  'ring.c',
  'shares.c',
  'sort.c',
  dependencies: [snapshot, libm],
  gnu_symbol_visibility: 'hidden',
)
placement = declare_dependency(link_with: placement_library, dependencies: [snapshot, libm])
