"""Builds the environment of a Pulumi process."""

import os
import pwd
import sys
from collections.abc import Mapping
from pathlib import Path

from sealane.base.files import private_dir, write_private
from sealane.kinds.pulumi.settings import PulumiSettings
from sealane.kube import yaml
from sealane.kube.config import in_pod
from sealane.tools.toolbox import Pulumi

# Inherited options would change our flags. The rest describe the operator, not the program.
_NOT_INHERITED = ("PULUMI_OPTION_", "PULUMI_STACK", "SEALANE_", "VIRTUAL_ENV", "PYTHONHOME")
# Skipping checkpoints loses state in a crash. A credentials path would share tokens between Stacks.
_REMOVED = ("PULUMI_SKIP_CHECKPOINTS", "PULUMI_CREDENTIALS_PATH")


def child_environment(
    settings: PulumiSettings, stack: Mapping[str, str], pulumi: Pulumi, scratch: Path
) -> dict[str, str]:
    """Give each run its own Pulumi home, so that no other run can read its token."""
    inherited = {k: v for k, v in settings.env.items() if not k.startswith(_NOT_INHERITED)}
    env = {
        "PULUMI_SKIP_UPDATE_CHECK": "true",
        # If the stack's file names no secrets provider, keep the one in the state.
        "PULUMI_FALLBACK_TO_STATE_SECRETS_MANAGER": "true",
        # Pulumi spends much of a short run collecting garbage. Providers inherit this value, so a
        # higher one would cost too much memory.
        "GOGC": "200",
        **_fallback_user(scratch),
        **_in_cluster_kubeconfig(settings, scratch),
        **inherited,
        **stack,
        "PULUMI_HOME": str(_home(settings, scratch)),
        "PULUMI_DEBUG_COMMANDS": "true",
        "TMPDIR": stack.get("TMPDIR") or str(private_dir(scratch / "tmp")),
    }
    # Drop empty entries, which would mean the project's directory. Our own Python comes last.
    search = [*pulumi.bin_dirs, *env.get("PATH", os.defpath).split(os.pathsep)]
    env["PATH"] = os.pathsep.join(map(str, filter(None, [*search, Path(sys.base_prefix, "bin")])))
    return {name: value for name, value in env.items() if name not in _REMOVED}


def _fallback_user(scratch: Path) -> dict[str, str]:
    """Pulumi needs USER and HOME if the user id has no account, as in a pod with any id."""
    try:
        pwd.getpwuid(os.getuid())
    except KeyError:
        return {"USER": "sealane", "HOME": str(scratch)}
    return {}


def _home(settings: PulumiSettings, scratch: Path) -> Path:
    own = settings.env.get("PULUMI_HOME")
    plugins = (Path(own) if own else settings.cache_dir) / "plugins"
    plugins.mkdir(parents=True, exist_ok=True)
    home = private_dir(scratch / "home")
    (home / "plugins").symlink_to(plugins.absolute())
    return home


def _in_cluster_kubeconfig(settings: PulumiSettings, scratch: Path) -> dict[str, str]:
    """In a pod, write a kubeconfig that refers to the operator's rotating token file."""
    pod = in_pod(settings.env)
    if not (pod and settings.namespace):
        return {}
    context = {"cluster": "local", "user": "local"}
    if settings.env.get("PULUMI_INFER_NAMESPACE"):
        context["namespace"] = settings.namespace
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "local", "cluster": pod.cluster}],
        "users": [{"name": "local", "user": pod.user}],
        "contexts": [{"name": "local", "context": context}],
        "current-context": "local",
    }
    write_private(scratch / "kubeconfig", yaml.dump(kubeconfig))
    return {"KUBECONFIG": str(scratch / "kubeconfig")}
