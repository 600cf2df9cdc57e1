apiVersion: v1
kind: ConfigMap
metadata: {name: gated}
data: {open: "no"}
