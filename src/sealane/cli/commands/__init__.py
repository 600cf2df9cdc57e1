"""One module for each command. A command parses arguments, calls the service layer and prints."""
