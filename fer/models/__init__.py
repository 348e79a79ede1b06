"""Plain networks: backbones, branches, flow networks and heads."""
