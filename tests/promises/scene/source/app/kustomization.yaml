resources: [settings.yaml]
namePrefix: the-
