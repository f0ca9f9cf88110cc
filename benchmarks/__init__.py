"""Speed, beside the PyTorch pipeline that the field uses. Run `python -m benchmarks --help`."""
