subdir('load')
subdir('micro')

executable('udp-echo', 'udp_echo.c', dependencies: client)
