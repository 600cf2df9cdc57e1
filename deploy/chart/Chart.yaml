# Written by `make generate` from sealane.operator.install. Do not edit.
apiVersion: v2
name: sealane
description: "Keeps infrastructure in step with git, and moves changes across a fleet."
version: "0.1.0"
appVersion: "0.1.0"
