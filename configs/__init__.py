"""The stock configs. The package links to this folder, so an installed copy has them too."""
