unit_tests += {
  'transition/lease': [control],
  'transition/serving': [control],
  'transition/survey': [control],
}

executable(
  'ringside-without-barrier',
  'without_barrier.c',
  objects: ringside.extract_all_objects(recursive: false),
  link_args: '-Wl,--wrap=succession_barrier_ms',
  dependencies: ringside_needs,
)
