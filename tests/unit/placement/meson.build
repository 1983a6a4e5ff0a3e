oracle = declare_dependency(
  link_with: static_library('oracle', 'checks.c', 'oracle.c', dependencies: support),
)
unit_tests += {
  'placement/balanced': oracle,
  'placement/ring': [],
  'placement/strategies': oracle,
}
