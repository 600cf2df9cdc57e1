"""The settings of engines that run as the user, who may do whatever their credentials allow."""

from pathlib import Path

from sealane.base.grants import Grants
from sealane.kinds.cloudformation.settings import CloudFormationSettings
from sealane.operator.settings import Settings


def local_settings(cache_dir: Path, data_dir: Path | None) -> Settings:
    """`data_dir` is that of `sealane up`, if the hub is one."""
    settings = Settings(
        cache_dir=cache_dir,
        state_dir=data_dir / "state" if data_dir else None,
        trust_authors=True,
        hub_name="local" if data_dir else Settings.hub_name,
        gcp_accounts=Grants.parse(["*=*"]),
        aws_roles=Grants.parse(["*=*"]),
    )
    object.__setattr__(
        settings, "cloudformation", CloudFormationSettings.of(settings)
    )  # TRANSITIONAL
    return settings
