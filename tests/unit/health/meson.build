unit_tests += {'health/judge': [control], 'health/warden': [control]}
