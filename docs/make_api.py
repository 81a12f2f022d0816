"""Print the API reference, from the docstrings: python docs/make_api.py > docs/api.md"""

import inspect
import re
from functools import cached_property
from importlib import import_module

MODULES = ["hnr", "hnr.shapes", "hnr.mixing", "hnr.interop.cobra", "hnr.interop.botorch"]


def signature(item: object) -> str:
    """The parameters and their defaults, without the annotations."""
    found = inspect.signature(item)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in found.parameters.values()
        if parameter.name != "self"
    ]
    return str(found.replace(parameters=parameters, return_annotation=found.empty))


def prose(item: object) -> str:
    """A NumPy-style docstring as Markdown, without its examples."""
    text = inspect.getdoc(item).split("\n\nExamples\n---")[0].replace("``", "`")
    head, *sections = re.split(r"\n\n(\w[\w ]*)\n-+\n", text)
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        entries = re.sub(r"(?m)^(\S.*)\n    ", r"- `\1`: ", body).replace("\n    ", "\n  ")
        head += f"\n\n{title}:\n\n{entries}"
    return head


def members(kind: type) -> list[str]:
    lines = []
    for name, member in vars(kind).items():
        if name.startswith("_") or not getattr(member, "__doc__", None):
            continue
        if isinstance(member, property | cached_property):
            lines.append(f"**`.{name}`**: {prose(member)}")
        elif callable(getattr(kind, name)):
            method = getattr(kind, name)
            lines.append(f"**`.{name}{signature(method)}`**: {prose(method)}")
    return lines


def reference() -> str:
    blocks = ["# API reference", "Made from the docstrings by `docs/make_api.py`."]
    for module in map(import_module, MODULES):
        blocks.append(f"## {module.__name__}")
        own = [
            k for k, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__
        ]
        for name in getattr(module, "__all__", own):
            item = getattr(module, name)
            if name.startswith("_") or not callable(item):
                continue
            if inspect.isclass(item) and issubclass(item, Exception):
                blocks += [f"### {name}", prose(item)]
                continue
            blocks += [f"### {name}", f"`{name}{signature(item)}`", prose(item)]
            blocks += members(item) if inspect.isclass(item) else []
    return "\n\n".join(blocks)


if __name__ == "__main__":
    print(reference())
