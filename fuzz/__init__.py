"""Coverage-guided fuzzing of the parsers that Sealane has of its own: `python -m fuzz --help`.

A target is a function of bytes that raises if a promise is broken. Only `__main__` needs atheris.
"""
