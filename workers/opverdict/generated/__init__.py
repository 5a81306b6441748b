"""The built-in suite `generated`: cases made by rule, with expected values computed from the spec."""
