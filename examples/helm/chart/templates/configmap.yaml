apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  text: {{ printf "%s, %s" .Values.greeting .Values.who | quote }}
