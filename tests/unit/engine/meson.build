unit_tests += {'engine/table': []}
