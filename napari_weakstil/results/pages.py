"""HTML templates, in which users' text stays text."""

import jinja2


def template(package: str, name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package, "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    return environment.get_template(name)
