control_sources += files(
  'attend.c',
  'begin.c',
  'lease.c',
  'mover.c',
  'pass.c',
  'progress.c',
  'serving.c',
  'standins.c',
  'steps.c',
  'succession.c',
  'survey.c',
  'tasks.c',
)
control_needs += [jansson, libm]
