control_sources += files(
  'begin.c',
  'lease.c',
  'progress.c',
  'serving.c',
  'standins.c',
  'succession.c',
)
control_needs += [jansson, libm]
