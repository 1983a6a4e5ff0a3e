subdir('ringside')
