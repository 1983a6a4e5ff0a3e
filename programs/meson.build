subdir('ringside')
if dpdk.found()
  subdir('ringsided')
endif
