"""IngressController: a Helm release of ingress-nginx, with typed values."""
