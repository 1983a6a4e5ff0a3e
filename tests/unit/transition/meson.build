unit_tests += {'transition/serving': [control], 'transition/lease': [control]}

executable(
  'ringside-without-barrier',
  'without_barrier.c',
  objects: ringside.extract_all_objects(recursive: false),
  link_args: '-Wl,--wrap=succession_barrier_ms',
  dependencies: ringside_needs,
)
