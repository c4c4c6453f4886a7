"""SuperNorm, the baseline norms, the convolutions and the networks built from them."""

from supernorm.nn.norms.supernorm import SuperNorm

__all__ = ["SuperNorm"]
