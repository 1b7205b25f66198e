# The metrics.listen of each machine or replica. Gateways that share an address need it only once.
- targets: ["127.0.0.1:9627"]
