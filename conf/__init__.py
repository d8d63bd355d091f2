"""The Hydra configs, installed as foxrl.conf."""
