"""ChartRelease and IngressController, which run the real `helm`."""
