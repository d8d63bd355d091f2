path: ???
tick: null
snapshot_interval: 10
