# Each target, and what it needs beyond fuzz.c. scripts/fuzz builds and runs them.
fuzz_targets = {
  'cluster': [],
  'etcd': control,
  'import': [],
  'protocol': declare_dependency(
    dependencies: [client, control],
    link_args: '-Wl,--wrap=connect,--wrap=send,--wrap=recv',
  ),
  'snapshot': control,
  'trace': analysis,
}
if dpdk.found()
  fuzz_targets += {'frames': [dataplane, cc.find_library('rte_net_ring')]}
endif

# Other builds only compile them, so that they keep in step.
is_fuzzing = '-fsanitize=fuzzer-no-link' in get_option('c_args')
fuzz_library = static_library(
  'fuzz',
  'fuzz.c',
  c_args: '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()),
  dependencies: config,
)
fuzzers = []
foreach name, needs : fuzz_targets
  fuzzers += build_target(
    'fuzz-' + name,
    name + '.c',
    target_type: is_fuzzing ? 'executable' : 'static_library',
    link_whole: fuzz_library,
    link_args: '-fsanitize=fuzzer',
    dependencies: [config, needs],
  )
endforeach
alias_target('fuzzers', fuzzers)
