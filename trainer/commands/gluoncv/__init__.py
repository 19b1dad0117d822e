"""The command lines of GluonCV's classification scripts: `aliases` lists their flags, and `translation` reads them."""
