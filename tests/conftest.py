import os

# No default may reach for a host beyond loopback and the package registries.
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    PULUMI_SKIP_UPDATE_CHECK="true",
    SEALANE_PULUMI_SOURCE="go",
)
