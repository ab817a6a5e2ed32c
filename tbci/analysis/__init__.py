"""From answers to findings. Everything here is built on `Theory` and its `Workbench`."""
