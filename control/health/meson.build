control_sources += files(
  'cap.c',
  'damping.c',
  'http.c',
  'judge.c',
  'ledger.c',
  'prober.c',
  'sweep.c',
  'targets.c',
  'warden.c',
)
control_needs += [dependency('libevent_core'), cc.find_library('anl', required: false)]
