unit_tests += {'placement/ring': []}
