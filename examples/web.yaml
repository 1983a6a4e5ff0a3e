# An L4 service in front of three web servers.
name: web
number: 1
changes: immediate
on_failure: skip
services:
  - {address: 198.51.100.1, protocol: tcp, port: 80}
nodes:
  - {id: web-1, address: "10.0.0.11:80"}
  - {id: web-2, address: "10.0.0.12:80"}
  - {id: web-3, address: "10.0.0.13:80"}
