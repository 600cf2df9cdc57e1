"""The engine behind ChartRelease and IngressController: it drives the real `helm`."""
