"""The workloads, a module for each group."""
