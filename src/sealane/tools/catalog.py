"""What Sealane installs, and which versions it accepts from PATH. It imports quickly."""

from collections.abc import Mapping
from dataclasses import dataclass

Version = tuple[int, int, int]

PINNED_PLATFORM = "linux-64"


@dataclass(frozen=True)
class Package:
    """A conda-forge package of self-contained programs, which need none of its dependencies."""

    file: str
    """Its file on `PINNED_PLATFORM`: NAME-VERSION-BUILD.EXTENSION."""
    sha256: str
    keep: tuple[str, ...]
    """The paths in the package that are installed."""

    @property
    def name(self) -> str:
        return self.file.rsplit("-", 2)[0]

    @property
    def version(self) -> str:
        return self.file.rsplit("-", 2)[1]


@dataclass(frozen=True)
class ToolSpec:
    package: Package
    version_args: tuple[str, ...]
    oldest: tuple[int, ...]
    below: tuple[int, ...]


@dataclass(frozen=True)
class GoProgram:
    module: str
    version: str
    checksum: str
    """The module's line in a go.sum."""
    name: str
    ldflags: str = "-s -w"


ETCD = Package(
    "etcd-3.4.16-ha8f183a_0.tar.bz2",
    "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4",
    ("bin/etcd",),
)
KUBERNETES = Package(
    "kubernetes-server-1.34.3-h6950dcc_0.conda",
    "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
    ("bin/kube-apiserver", "bin/kube-controller-manager", "bin/kube-scheduler"),
)
PREVIOUS_KUBERNETES = Package(
    "kubernetes-server-1.33.4-hc050d84_0.conda",
    "a961963d4f91b4763933e3ca79fe67572a9a3a3826b1dfea4e159d0aca2f4cb9",
    ("bin/kube-apiserver",),
)
"""The previous minor version, which tests upgrade from."""
KUBECTL = Package(
    "kubernetes-client-1.34.3-h6950dcc_0.conda",
    "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e",
    ("bin/kubectl",),
)
HELM = Package(
    "kubernetes-helm-4.2.0-h519d9b9_0.conda",
    "3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b",
    ("bin/helm",),
)
KUSTOMIZE = Package(
    "kustomize-5.8.1-ha8f183a_0.conda",
    "be2209a7226f840c39efa6a794706dbabcea5638fa4c31c658b513a95d3c8856",
    ("bin/kustomize",),
)
SOPS = Package(
    "go-sops-3.13.1-hfc2019e_1.conda",
    "598feb84ead805c0e51c23eda80f109448a697752a54e98972ed2d0200d3e2a9",
    ("bin/sops",),
)
PULUMI_CORE = Package(
    "pulumi-core-3.125.0-ha8f183a_0.conda",
    "37482b5b8b6b31e5f822fde7d46cad144c4f26160a06777fc77d4441c2cd433c",
    ("bin/pulumi",),
)
PULUMI_PYTHON = Package(
    "pulumi-sdk-python-3.125.0-ha8f183a_0.conda",
    "7eb2ddff2c79a037aaa7d361311f50c5bb29c3e8bd1b2931f3aa8cf0fe72b552",
    (
        "bin/pulumi-analyzer-policy-python",
        "bin/pulumi-language-python",
        "bin/pulumi-language-python-exec",
        "bin/pulumi-resource-pulumi-python",
    ),
)
PROMETHEUS = Package(
    "prometheus-2.34.0-ha8f183a_0.tar.bz2",
    "8fa3d0b91d722c2e98ce9f74f497f9e5a7134f60cd9454766a84bd887b948954",
    ("bin/prometheus",),
)

TOOLS: Mapping[str, ToolSpec] = {
    "etcd": ToolSpec(ETCD, ("--version",), (3, 4, 16), (3, 7)),
    "kube-apiserver": ToolSpec(KUBERNETES, ("--version",), (1, 33), (1, 36)),
    "kube-controller-manager": ToolSpec(KUBERNETES, ("--version",), (1, 33), (1, 36)),
    "kube-scheduler": ToolSpec(KUBERNETES, ("--version",), (1, 33), (1, 36)),
    "kubectl": ToolSpec(KUBECTL, ("version", "--client"), (1, 33), (1, 36)),
    "helm": ToolSpec(HELM, ("version", "--short"), (4,), (5,)),
    "kustomize": ToolSpec(KUSTOMIZE, ("version",), (5,), (6,)),
    "sops": ToolSpec(SOPS, ("--version", "--disable-version-check"), (3, 10), (4,)),
    "pulumi": ToolSpec(PULUMI_CORE, ("version",), (3, 125), (4,)),
    "prometheus": ToolSpec(PROMETHEUS, ("--version",), (2, 34), (4,)),
}
TEST_TOOL_NAMES = ("prometheus",)
"""Only tests run these, so the command line does not offer them."""
TOOL_NAMES: tuple[str, ...] = tuple(name for name in TOOLS if name not in TEST_TOOL_NAMES)

PULUMI_RELEASE = "3.277.0"
PULUMI_MIRROR = "https://github.com/pulumi/pulumi/releases/download"
PULUMI_ARCHIVES: Mapping[str, str] = {
    "linux-x64": "1e38f0fb69a14a326cf3acfaf975770e8de5d0771042f26292f0013d237b8393",
    "linux-arm64": "b9c2708bd13ffdcba79f555a0532893a9b5a44efca8e225d171b8f7b605b16ce",
}
"""The SHA-256 of the release's archive for each platform. No other archive is installed."""
PULUMI_PROGRAMS = (
    GoProgram(
        "github.com/pulumi/pulumi/pkg/v3",
        f"v{PULUMI_RELEASE}",
        "h1:dzhb2VsqmVTVoFwHyRG5s9eK/wH8byt+96d6888j+p0=",
        "pulumi",
        f"-s -w -X github.com/pulumi/pulumi/sdk/v3/go/common/version.Version=v{PULUMI_RELEASE}",
    ),
    GoProgram(
        "github.com/pulumi/pulumi-yaml",
        "v1.36.0",
        "h1:hteFSutKfDDRCNGMzw4ZZj3XdGEUkTxaKMZTi8+wnhc=",
        "pulumi-language-yaml",
    ),
)
GO = ToolSpec(
    Package(
        "go-1.26.3-h1a1113d_0.conda",
        "79ca91d63d14f0eb151a6e3e199b880e277e8485083f7001321b6c3178f877da",
        ("go",),
    ),
    ("version",),
    (1, 26, 6),  # The minimum in Pulumi's go.mod.
    (2,),
)
