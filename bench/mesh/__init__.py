"""A pair of sidecars, beside a pair of HAProxy processes in the same two allocations."""

SERVICE = 8080
