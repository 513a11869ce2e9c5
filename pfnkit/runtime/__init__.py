"""What a run needs of its machines: processes, signals, threads and a folder."""
