# The tests build these against an installed copy. Here they are only made known to the linter.
foreach name : ['local', 'memory', 'remote']
  executable(
    name,
    name + '.c',
    include_directories: '../client',
    link_with: shared_ringside,
    build_by_default: false,
  )
endforeach
