"""One module or folder per method. Importing one declares it and loads no kernel."""
