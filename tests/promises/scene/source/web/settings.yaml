apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data: {region: "${REGION}", colour: "${COLOUR}", version: first}
