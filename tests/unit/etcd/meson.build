unit_tests += {'etcd/store': [control], 'etcd/text': [control]}

# The system tests' program that embeds the library.
executable('embedder', 'embedder.c', dependencies: client)
