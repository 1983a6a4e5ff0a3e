subdir('load')
subdir('micro')
subdir('placement')

executable('udp-echo', 'udp_echo.c', dependencies: client)
