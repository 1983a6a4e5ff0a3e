ringside_sources += files('import.c')
