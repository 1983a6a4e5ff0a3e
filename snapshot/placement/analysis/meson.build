csv = cc.find_library('csv', has_headers: 'csv.h')

analysis_library = static_library(
  'analysis',
  'balance.c',
  'distinct.c',
  'hot_keys.c',
  'modulo.c',
  'outage.c',
  'replay.c',
  'rows.c',
  'sweep.c',
  'trace.c',
  'trace_layout.c',
  'transfers.c',
  'what_if.c',
  dependencies: [placement, csv],
)
analysis = declare_dependency(link_with: analysis_library, dependencies: [placement, csv])
