data_dir = get_option('datadir') / 'ringside'

programs = [ringside, mover_redis]
units = ['ringside-follow', 'ringside-probe']
if dpdk.found()
  programs += [ringsided, ringside_load]
  units += 'ringsided'
  install_data(
    'ringsided.yaml',
    'systemd/device.conf',
    'systemd/interface.conf',
    install_dir: data_dir,
  )
endif

manual = find_program('manual')
foreach program : programs
  install_symlink(
    program.name(),
    pointing_to: '../../ringside/completion.bash',
    install_dir: get_option('datadir') / 'bash-completion/completions',
  )
  if meson.can_run_host_binaries()
    custom_target(
      output: program.name() + '.1',
      command: [manual, program, meson.project_version()],
      capture: true,
      install: true,
      install_dir: get_option('mandir') / 'man1',
    )
  endif
endforeach

# Under lib/ whatever libdir is, as that is where systemd looks.
foreach unit : units
  configure_file(
    input: 'systemd' / unit + '.service.in',
    output: unit + '.service',
    configuration: {
      'bindir': get_option('prefix') / get_option('bindir'),
      'sandbox': import('fs').read('systemd/sandbox.conf').strip(),
    },
    install_dir: 'lib/systemd/system',
  )
endforeach
install_data('systemd/sysusers.conf', rename: 'ringside.conf', install_dir: 'lib/sysusers.d')
install_data('systemd/tmpfiles.conf', rename: 'ringside.conf', install_dir: 'lib/tmpfiles.d')

# Nothing goes to /etc, where a second install would overwrite what an operator has edited.
install_data(
  'completion.bash',
  'prometheus/alerts.yaml',
  'ringside.lua',
  'services.env',
  install_dir: data_dir,
)
foreach folder : ['docs', 'examples']
  install_subdir(
    meson.project_source_root() / folder,
    exclude_files: 'meson.build',
    exclude_directories: '__pycache__',
    install_dir: get_option('datadir') / 'doc/ringside',
  )
endforeach
