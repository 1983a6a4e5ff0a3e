executable('placement-bench', 'main.c', dependencies: placement)
