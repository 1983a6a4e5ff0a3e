ringside_sources += files('bar.c', 'migrate.c', 'status.c')
