control_sources += files('stores.c')
