"""What people ask and order, shared by the command line and the page."""
