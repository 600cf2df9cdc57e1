name: platform
runtime: yaml
config:
  size: {type: string}
  token: {type: string, secret: true}
resources:
  # Its provider is built in, so the state holds a resource and no plugin is needed.
  self:
    type: pulumi:pulumi:StackReference
    properties: {name: organization/platform/dev}
outputs:
  size: ${size}
  token: ${token}
