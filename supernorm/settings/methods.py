"""The settings that only the appendix methods read."""

from supernorm.settings.base import Settings

METHODS: tuple[str, ...] = ()


class MethodSettings(Settings):
    pass
