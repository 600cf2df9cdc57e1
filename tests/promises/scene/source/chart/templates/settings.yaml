apiVersion: v1
kind: ConfigMap
metadata: {name: worker}
data: {colour: {{ .Values.colour | quote }}}
