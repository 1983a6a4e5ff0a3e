unit_tests += {'transition/serving': [control], 'transition/lease': [control]}
