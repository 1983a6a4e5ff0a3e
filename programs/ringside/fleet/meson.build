ringside_sources += files('follow.c', 'followers.c')
