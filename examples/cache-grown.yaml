# cache.yaml with one more node.
name: cache
vnodes: 32 # few, so that each range shows in a picture
changes: immediate
nodes:
  - {id: cache-1, address: "192.0.2.1:11211"}
  - {id: cache-2, address: "192.0.2.2:11211"}
  - {id: cache-3, address: "192.0.2.3:11211"}
  - {id: cache-4, address: "192.0.2.4:11211"}
  - {id: cache-5, address: "192.0.2.5:11211"}
  - {id: cache-6, address: "192.0.2.6:11211"}
