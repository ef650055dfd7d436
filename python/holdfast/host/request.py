"""What an adapter is asked to load."""

import sys
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from ..errors import Refused, Unbound
from .project import import_file, import_named, is_own, shown


@dataclass(frozen=True)
class Request:
    #: A dotted name, the absolute path of a file, or "" for none.
    source: str
    #: The way to something inside the module, such as "Class.method". It is "" for the module itself.
    path: str
    options: dict[str, Any]
    allow_scripts: bool

    def module(self) -> ModuleType:
        if not self.source:
            raise Unbound("There is no tools.py.")
        return import_file(self.source) if self.source.endswith(".py") else import_named(self.source)

    def find(self, path: str | None = None) -> Any:
        """What `path`, by default the request's own, leads to in the module."""
        path = self.path if path is None else path
        found: Any = self.module()
        for name in filter(None, path.split(".")):
            self._guard(found)
            try:
                found = getattr(found, name)
            except AttributeError:
                raise Unbound(f'There is no "{path}" in {shown(self.source)}.') from None
        self._guard(found)
        return found

    def _guard(self, found: Any) -> None:
        """To name `os:system` or `builtins:eval`, with arguments, is to write a script."""
        if isinstance(found, ModuleType):
            name = found.__name__
        else:
            name = (callable(found) and getattr(found, "__module__", None)) or ""
        if name.partition(".")[0] in sys.stdlib_module_names and not is_own(getattr(found, "func", found)):
            self.require_scripts(
                f"{self.source}:{self.path} is part of Python itself, so to use it is to run a script."
            )

    def require_scripts(self, why: str = "A script can do anything that this process can, so scripts are off.") -> None:
        if not self.allow_scripts:
            fix = "Move it to a function in tools.py, or set HOLDFAST_ALLOW_SCRIPTS=1 if you trust this file."
            raise Refused(why, fix, "scripts_disabled")
