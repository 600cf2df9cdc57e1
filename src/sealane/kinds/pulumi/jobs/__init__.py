"""The Job runner: each operation of a Stack in a pod of its own."""
