ringside_sources += files('list.c', 'node.c', 'probe.c')
