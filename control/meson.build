# Each folder adds its sources, and what they need.
control_sources = []
control_needs = [config]
subdir('stores')
subdir('transition')
subdir('health')

control = declare_dependency(
  link_with: static_library('control', control_sources, dependencies: control_needs),
  dependencies: control_needs,
)
