"""Files of other programs that mean something only with a rig or a head."""
