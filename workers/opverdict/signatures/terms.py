"""What the children that read signatures share with those who start them. Needs no onnx."""

FORMAT = 3  # of an inventory
# Starts the dispute of a case whose answer cannot be judged, so that its acceptance proves nothing.
UNDECIDED = "Nothing decides its answer"
# Likewise, but the expected answer is known to be among the right ones.
OPEN = "Only one of its right answers is known"
