name: demo
description: Writes a greeting to a file.
runtime:
  name: python
  options:
    virtualenv: venv
