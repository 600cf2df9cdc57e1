"""The adapter of IngressController."""

from typing import TYPE_CHECKING, Any

from sealane.api import columns
from sealane.api.columns import Column
from sealane.api.kinds import Kind
from sealane.api.references import ReferenceField
from sealane.kinds.helm.adapter import RELEASE_COLUMNS, ChartReleaseAdapter, release_fields

if TYPE_CHECKING:
    from sealane.kinds.helm.inputs import Variant

_POD_REFERENCES = {
    **dict.fromkeys(("secret", "secretRef", "secretKeyRef"), "Secret"),
    **dict.fromkeys(("configMapRef", "configMapKeyRef"), "ConfigMap"),
}
INGRESS_CONTROLLER = Kind(
    "kinds.helm.ingress.model.IngressController",
    "sealane.dev",
    ("v1",),
    "ingresscontrollers",
    (
        columns.READY,
        Column("Class", ".status.ingressClass"),
        Column("Address", ".status.address"),
        *RELEASE_COLUMNS,
    ),
    deployable=True,
    reference_fields=(
        *release_fields("helmOptions."),
        ReferenceField("dhParamFrom", "Secret"),
        ReferenceField("controller.maxmindLicenseKeyFrom", "Secret"),
        *(
            ReferenceField(f"{part}.**.{field}.name", kind)
            for part in ("controller", "defaultBackend")
            for field, kind in _POD_REFERENCES.items()
        ),
    ),
)


class IngressControllerAdapter(ChartReleaseAdapter):
    kind = INGRESS_CONTROLLER

    def variant(self, mgr: Any) -> "Variant":
        from sealane.kinds.helm.ingress.variant import IngressNginx

        return IngressNginx(mgr)

    def scaffold(self) -> None:
        return None
