# The options of ringsided(1), for ringsided.service. As it stands, only this host is answered.
store: /var/lib/ringside # or etcd://HOST,HOST,HOST/PREFIX
ports:
  - listen: 127.0.0.1
  # - vhost: /run/ringsided/port
  #   address: 10.0.0.5/24

  # These need a drop-in as well: interface.conf and device.conf. See install.md.
  # - interface: eth1
  # - device: "0000:3b:00.0"
  #   address: 10.0.0.5/24
  #   cores: 2-5
