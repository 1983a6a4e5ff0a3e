# Each folder adds its sources, and what they need.
control_sources = []
control_needs = [config]
subdir('stores')
subdir('transition')
subdir('health')

control = declare_dependency(dependencies: control_needs)
if control_sources.length() > 0
  control_library = static_library('control', control_sources, dependencies: control_needs)
  control = declare_dependency(link_with: control_library, dependencies: control_needs)
endif
