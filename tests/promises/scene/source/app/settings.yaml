apiVersion: v1
kind: ConfigMap
metadata: {name: app}
data: {region: "${REGION}", colour: "${COLOUR}"}
