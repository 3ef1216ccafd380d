"""Starter files, from the templates that ship with the package."""

from importlib.resources import files
from pathlib import Path

import jinja2

_SUFFIX = ".j2"


def render(folder: str, **values: object) -> dict[str, bytes]:
    """Every file of one folder of `templates/`, by its path in the project."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(str(files(__package__) / "templates")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    names = environment.list_templates(filter_func=lambda name: name.startswith(f"{folder}/"))
    return {
        name[len(folder) + 1 : -len(_SUFFIX)]: environment.get_template(name).render(values).encode()
        for name in names
        if name.endswith(_SUFFIX)
    }


def create(path: Path, data: bytes) -> bool:
    """False, with nothing changed, if anything is at `path` already: even a link that leads nowhere."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("xb") as file:
            file.write(data)
    except FileExistsError:
        return False
    return True
