"""The architecture of the pretrained model: equivariant layers around exact solves."""
