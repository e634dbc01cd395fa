"""Benchmarks that drive an agent, Bowline's or Nomad's, through its HTTP API."""
