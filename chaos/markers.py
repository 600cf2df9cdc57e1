"""The secrets that a run hands to the operator, made so that they can be searched for."""

import base64

TOKEN = "marker-token-5d1c7e90b3"
"""Every app deploys it, and the bad commits make the tools quote it."""
GIT_PASSWORD = "marker-git-8f24a6c1d7"
PASSPHRASE = "marker-passphrase-3b9e05f2"
AWS_KEY = "marker-aws-c47d18e6a0"

SECRETS = {
    "the token": TOKEN,
    "git's password": GIT_PASSWORD,
    "Pulumi's passphrase": PASSPHRASE,
    "the AWS key": AWS_KEY,
}


def forms(secret: str) -> list[str]:
    """As it is, and as it reads inside a longer base64 text at each of the three alignments."""
    raw = secret.encode()
    parts = (raw[start:][: (len(raw) - start) // 3 * 3] for start in range(3))
    return [secret, *(base64.b64encode(part).decode() for part in parts)]
