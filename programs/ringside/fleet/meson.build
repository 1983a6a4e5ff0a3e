ringside_sources += files(
  'follow.c',
  'followers.c',
  'recover.c',
  'recovery_gather.c',
  'recovery_plan.c',
  'recovery_publish.c',
)
