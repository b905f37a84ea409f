"""A Griffe extension that prepares the docstrings for docs/api.md. mkdocs.yml loads it."""

import re
import textwrap

import griffe

_DOCTEST_START_PATTERN = re.compile(r"^>>> ", re.MULTILINE)


class DocstringSections(griffe.Extension):
    def on_instance(self, *, obj, **kwargs):
        """Move a trailing doctest into an Examples section, because Markdown would render `>>>` as a block quote."""
        if obj.docstring and (match := _DOCTEST_START_PATTERN.search(obj.docstring.value)):
            description = obj.docstring.value[: match.start()]
            examples = textwrap.indent(obj.docstring.value[match.start() :], "    ")
            obj.docstring.value = f"{description}Examples:\n{examples}"

    def on_class_members(self, *, cls, **kwargs):
        """Copy each entry of the Attributes section to its attribute, so that the page can select the public ones."""
        if cls.docstring is None:
            return
        for section in cls.docstring.parse("google", warnings=False):
            if section.kind is not griffe.DocstringSectionKind.attributes:
                continue
            for entry in section.value:
                attribute = cls.members.get(entry.name)
                if attribute is not None and attribute.docstring is None:
                    attribute.docstring = griffe.Docstring(entry.description, parent=attribute)
