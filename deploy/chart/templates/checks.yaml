{{/* Written by `make generate` from sealane.operator.install. Do not edit. */}}
{{- if and $.Values.shards (or $.Values.takeOver.pulumiV1 $.Values.takeOver.pulumiV2 $.Values.takeOver.cloudformation) }}{{ fail "takeOver cannot be combined with shards, since only one shard could hold the Lease; take over first, then shard" }}{{ end }}
