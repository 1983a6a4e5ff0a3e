unit_tests += {'analysis/movement': [analysis], 'analysis/replay': [analysis]}
