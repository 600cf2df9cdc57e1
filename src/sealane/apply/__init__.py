"""The applier: orders, writes, previews and prunes Kubernetes objects on behalf of any kind."""
