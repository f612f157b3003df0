"""Shows the examples in docstrings as code in the API reference."""

import re

import griffe


class Fences(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if obj.docstring:
            example = re.compile(r"^>>> .*?(?=\n\n|\Z)", re.DOTALL | re.MULTILINE)
            fenced = r"Examples\n--------\n\g<0>"
            obj.docstring.value = example.sub(fenced, obj.docstring.value, count=1)
