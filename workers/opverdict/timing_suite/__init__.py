"""The built-in suite `timing`: single nodes at the sizes of real models."""
