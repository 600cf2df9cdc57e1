site_name: Sealane
site_description: A Kubernetes operator that deploys from git, and rolls each change out across a fleet in stages
strict: true
use_directory_urls: false  # The site then also works from a local directory.

theme:
  name: material
  font: false  # Web fonts would make the site load files from another host.
  features:
    - content.code.copy
    - navigation.footer
    - navigation.indexes
    - navigation.tabs
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}

markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true
      # These anchors match GitHub's, so one link works in both places.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - Concepts:
      - concepts/index.md
      - concepts/lifecycle.md
      - concepts/approval.md
      - concepts/drift.md
      - concepts/outputs.md
      - concepts/health.md
      - concepts/rendering.md
      - concepts/applying.md
      - concepts/ownership.md
      - concepts/hooks.md
  - Guides:
      - guides/getting-started.md
      - guides/first-rollout.md
      - Commands: guides/cli.md
      - guides/ui.md
      - guides/git.md
      - guides/flux-sources.md
      - guides/charts.md
      - guides/upgrades.md
      - guides/migrating-from-pulumi-operator.md
      - guides/migrating-from-cloudformation-controller.md
  - Kinds:
      - kinds/gitsource.md
      - kinds/cluster.md
      - kinds/manifestset.md
      - kinds/chartrelease.md
      - kinds/ingresscontroller.md
      - kinds/stack.md
      - kinds/program.md
      - kinds/cloudformationstack.md
      - kinds/fleetrelease.md
      - kinds/rolloutsequence.md
      - kinds/rollout.md
  - Operating:
      - operating/installing.md
      - operating/operator.md
      - operating/local.md
      - operating/tools.md
      - operating/security.md
      - operating/job-runner.md
      - operating/availability.md
      - operating/recovery.md
      - operating/backup.md
      - operating/logs.md
      - operating/audit.md
      - operating/monitoring.md
      - operating/notifications.md
      - operating/webhooks.md
      - operating/limits.md
      - operating/performance.md
      - operating/compatibility.md
  - Reference:
      - reference/README.md
      - reference/gitsource.md
      - reference/cluster.md
      - reference/manifestset.md
      - reference/chartrelease.md
      - reference/ingresscontroller.md
      - reference/stack.md
      - reference/program.md
      - reference/cloudformationstack.md
      - reference/fleetrelease.md
      - reference/rolloutsequence.md
      - reference/rollout.md
      - reference/shared.md
      - reference/commands.md
      - reference/metrics.md
  - Contributing:
      - contributing/index.md
      - contributing/architecture.md
      - contributing/faults.md
      - contributing/promises.md
