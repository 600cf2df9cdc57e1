"""The Job runner, which runs each operation of a Stack in its own pod."""
