unit_tests += {'snapshot/format': []}
