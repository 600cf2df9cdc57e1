"""Detects a Pulumi project for `sealane init`, and writes a Stack's starter fields."""

from sealane.reconciler.scaffold import Project, Scaffold, Starter, new_stack_note, yaml_string


class StackScaffold(Scaffold):
    looks_for = "Pulumi.yaml"
    project_files = ("Pulumi.yaml", "Pulumi.yml", "Pulumi.json")

    def starter(self, project: Project) -> Starter:
        settings = list(project.directory.glob("Pulumi.*.y*ml"))
        stack = settings[0].stem.removeprefix("Pulumi.") if len(settings) == 1 else "dev"
        fields = [
            f"repoDir: {yaml_string(project.path)}",
            f"stack: {yaml_string('${cluster.name}' if project.fleet else stack)}",
            "backend: file://./state   # in the data directory; or an existing stack's backend",
            "envRefs:",
            "  PULUMI_CONFIG_PASSPHRASE: {type: Env, env: {name: PULUMI_CONFIG_PASSPHRASE}}",
        ]
        passphrase = "export PULUMI_CONFIG_PASSPHRASE=...   # encrypts the stack's secrets"
        return Starter(fields, [new_stack_note(project)], [passphrase])
