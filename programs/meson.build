subdir('ringside')
subdir('mover-redis')
if dpdk.found()
  subdir('ringsided')
endif
