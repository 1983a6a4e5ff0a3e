unit_tests += {
  'engine/responder': declare_dependency(
    compile_args: '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()),
  ),
  'engine/table': [],
  'engine/view': [],
}
if dpdk.found()
  unit_tests += {
    'dataplane/flows': dataplane,
    'dataplane/frames': [dataplane, cc.find_library('rte_net_ring')],
    'dataplane/short_cuts': [dataplane, cc.find_library('rte_net_ring')],
  }
endif
