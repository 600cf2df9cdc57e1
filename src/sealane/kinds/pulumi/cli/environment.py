"""The environment of a Pulumi process, put together on purpose."""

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

# Stray options would change our flags, and the rest describe the operator, not the program.
_NOT_INHERITED = ("PULUMI_OPTION_", "PULUMI_STACK", "SEALANE_", "VIRTUAL_ENV", "PYTHONHOME")
# Without checkpoints a crash loses the run's state. The others would share a login between Stacks.
_REMOVED = ("PULUMI_SKIP_CHECKPOINTS", "PULUMI_CREDENTIALS_PATH")


def child_environment(
    settings: PulumiSettings, stack: Mapping[str, str], pulumi: Pulumi, scratch: Path
) -> dict[str, str]:
    """Makes the run a Pulumi home of its own, so that its token reaches no other run."""
    inherited = {k: v for k, v in settings.env.items() if not k.startswith(_NOT_INHERITED)}
    env = {
        "PULUMI_SKIP_UPDATE_CHECK": "true",
        # Where the stack file names no secrets provider, the state's is kept.
        "PULUMI_FALLBACK_TO_STATE_SECRETS_MANAGER": "true",
        # Pulumi spends much of a short run collecting garbage. No more, as providers inherit it.
        "GOGC": "200",
        **_fallback_user(scratch),
        **_in_cluster_kubeconfig(settings, scratch),
        **inherited,
        **stack,
        "PULUMI_HOME": str(_home(settings, scratch)),
        "PULUMI_DEBUG_COMMANDS": "true",
        "TMPDIR": stack.get("TMPDIR") or str(private_dir(scratch / "tmp")),
    }
    # An empty entry would mean the project's directory. Our own Python is the last resort.
    search = [*pulumi.bin_dirs, *env.get("PATH", os.defpath).split(os.pathsep)]
    env["PATH"] = os.pathsep.join(map(str, filter(None, [*search, Path(sys.base_prefix, "bin")])))
    return {name: value for name, value in env.items() if name not in _REMOVED}


def _fallback_user(scratch: Path) -> dict[str, str]:
    """Pulumi needs both where the user has no account, as under a pod's arbitrary id."""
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
    """In a pod, programs get a kubeconfig for the operator's account, whose token stays fresh."""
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
