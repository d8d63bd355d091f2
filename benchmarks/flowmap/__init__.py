"""The flow-map agent's benchmarks. docs/flowmap-results.md has their figures."""
