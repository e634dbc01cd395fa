"""Setting up and tearing down a sandbox's network, as Nomad's bridge mode has the CNI plugins do."""
