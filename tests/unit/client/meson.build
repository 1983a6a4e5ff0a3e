watched = []
foreach name : ['malloc', 'calloc', 'realloc', 'aligned_alloc', 'free', 'pthread_mutex_lock']
  watched += '-Wl,--wrap=' + name
endforeach

unit_tests += {
  'client/cluster': client,
  'client/readers': declare_dependency(dependencies: client, link_args: watched),
  'client/servers': client,
}
