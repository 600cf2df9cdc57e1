apiVersion: v1
kind: ConfigMap
metadata: {name: edge}
data: {values: {{ toJson .Values | quote }}}
