"""The flow-map agent's benchmarks. docs/flowmap.md has their figures."""
