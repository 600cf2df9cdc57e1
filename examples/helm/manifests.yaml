apiVersion: sealane.dev/v1
kind: GitSource
metadata: {name: charts}
spec:
  url: REPOSITORY
---
apiVersion: sealane.dev/v1
kind: ChartRelease
metadata: {name: greeting}
spec:
  sourceRef: {kind: GitSource, name: charts}
  chart: chart
  values: {who: world}
