"""A trained policy outside foxrl: as ONNX, or fed with records one at a time."""
