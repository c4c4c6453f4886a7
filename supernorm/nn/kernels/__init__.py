"""Fused float32 CPU kernels. Each has a twin in torch or DGL operations for other devices and dtypes."""
