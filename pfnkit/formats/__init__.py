"""The files that pfnkit writes and reads. Reading them runs no code."""
