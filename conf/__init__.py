"""Hydra configuration, installed as `popnet.conf`."""
