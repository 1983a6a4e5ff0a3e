unit_tests += {'import/hashes': []}
