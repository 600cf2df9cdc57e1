apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  queue: {{ required "give the queue's ARN" .Values.queue | quote }}
