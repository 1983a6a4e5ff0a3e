ringside_sources += files('status.c')
