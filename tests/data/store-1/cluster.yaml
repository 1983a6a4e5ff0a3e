name: kept
number: 3
replicas: 3
strategy: ring
vnodes: 4
hash: xxh3
seed: 9
hash_tag: "{}"
changes: immediate
on_failure: hold
safety_window: 10s
grace: 15m
nodes:
  - {id: n0, address: "n0.example:6379", zone: a, weight: 1}
  - {id: n1, address: "n1.example:6379", zone: b, weight: 1.5}
  - {id: n2, address: "n2.example:6379", zone: a, weight: 2}
  - {id: n3, address: "n3.example:6379", zone: b, weight: 1}
  - {id: n4, address: "n4.example:6379", zone: a, weight: 1.5}
  - {id: n5, address: "n5.example:6379", zone: b, weight: 2}
