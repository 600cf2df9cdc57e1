"""The command lines of the control plane's programs, which all run in the data directory."""

from pathlib import Path

from sealane.local.credentials import Pki

# etcd has no authentication, so it listens only on sockets in the private directory. Their
# names are relative, to stay under the kernel's 108 bytes however deep that directory is. etcd
# requires them to look like HOST:PORT.
ETCD_SOCKET = "etcd-client:0"
_CLIENT_URL = f"unix://{ETCD_SOCKET}"
_PEER_URL = "unix://etcd-peer:0"

_CONTROLLERS = (
    "clusterrole-aggregation-controller",
    "garbage-collector-controller",
    "namespace-controller",
    "serviceaccount-controller",
    "serviceaccount-token-controller",
)
# Left out: the node lifecycle controller, which would need heartbeats, and the endpoint
# controllers, since no pod has an address.
_WORKLOAD_CONTROLLERS = (
    "cronjob-controller",
    "daemonset-controller",
    "deployment-controller",
    "disruption-controller",
    "ephemeral-volume-controller",
    "job-controller",
    "persistentvolume-binder-controller",
    "persistentvolume-protection-controller",
    "persistentvolumeclaim-protection-controller",
    "replicaset-controller",
    "replicationcontroller-controller",
    "resourcequota-controller",
    "statefulset-controller",
    "ttl-after-finished-controller",
)


def etcd() -> list[str]:
    return [
        "--name=sealane",
        "--data-dir=etcd",
        f"--listen-client-urls={_CLIENT_URL}",
        f"--advertise-client-urls={_CLIENT_URL}",
        f"--listen-peer-urls={_PEER_URL}",
        f"--initial-advertise-peer-urls={_PEER_URL}",
        f"--initial-cluster=sealane={_PEER_URL}",
        "--enable-grpc-gateway=false",
        "--logger=zap",
        "--log-level=warn",
        # With one member, the wait for an election is lost time.
        "--heartbeat-interval=20",
        "--election-timeout=100",
        # etcd holds this many entries in memory, and replays them at a start.
        "--snapshot-count=10000",
        # Without it, a watch that names no resourceVersion fails on etcd 3.4, after 3 s. Each
        # notice goes to every watch, so at 250ms an idle plane takes a sixth of a core.
        "--experimental-watch-progress-notify-interval=1s",
    ]


def apiserver(credentials: Pki, port: int) -> list[str]:
    return [
        f"--etcd-servers={_CLIENT_URL}",
        "--bind-address=127.0.0.1",
        f"--secure-port={port}",
        # Loopback cannot be advertised. This address is reserved for documentation, and unused.
        "--advertise-address=192.0.2.1",
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=10.96.0.0/16",
        f"--tls-cert-file={credentials.server}",
        f"--tls-private-key-file={credentials.server}",
        f"--client-ca-file={credentials.authority}",
        "--anonymous-auth=false",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://kubernetes.default.svc",
        f"--service-account-key-file={credentials.token_key}",
        f"--service-account-signing-key-file={credentials.token_key}",
        f"--encryption-provider-config={credentials.encryption}",
        "--allow-privileged=true",
        "--profiling=false",
    ]


def controller_manager(credentials: Pki, kubeconfig: Path, *, workloads: bool) -> list[str]:
    controllers = _CONTROLLERS + (_WORKLOAD_CONTROLLERS if workloads else ())
    return [
        f"--kubeconfig={kubeconfig}",
        f"--controllers={','.join(controllers)}",
        f"--service-account-private-key-file={credentials.token_key}",
        f"--root-ca-file={credentials.authority}",
        "--secure-port=0",
        "--leader-elect=false",
        "--kube-api-qps=200",
        "--kube-api-burst=400",
        # The default is under /usr, and the volume controller would create it.
        "--flex-volume-plugin-dir=volume-plugins",
    ]


def scheduler(kubeconfig: Path) -> list[str]:
    return [
        f"--kubeconfig={kubeconfig}",
        "--secure-port=0",
        "--leader-elect=false",
        "--kube-api-qps=200",
        "--kube-api-burst=400",
    ]
