"""Plugins by name. Any installed package registers one in the entry-point group below."""

from importlib.metadata import entry_points

from pfnkit.errors import require
from pfnkit.plugin import Plugin

GROUP = "pfnkit.priors"


def plugin_names() -> list[str]:
    return sorted(entry_points(group=GROUP).names)


def load_plugin(name: str) -> Plugin:
    """Import a plugin. Its own import errors pass through, for its author to read."""
    names = plugin_names()
    require(name in names, f"unknown prior {name!r}; registered: {', '.join(names) or 'none'}")
    entry = entry_points(group=GROUP)[name]
    plugin: Plugin = entry.load()
    require(isinstance(plugin, Plugin), f"prior {name!r}: {entry.value} is not a pfnkit.Plugin")
    return plugin
