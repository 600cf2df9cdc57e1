"""Git repositories and other origins of files, as one immutable snapshot per revision."""
