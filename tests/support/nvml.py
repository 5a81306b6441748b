"""A stand-in for NVIDIA's management library. The variable DEVICES says how many devices it finds."""

import subprocess

from support.programs import require

NVML = """
#include <stdio.h>
#include <stdlib.h>
int nvmlInitWithFlags(unsigned flags) { return 0; }
int nvmlShutdown(void) { return 0; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = atoi(getenv("DEVICES")); return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **device) { *device = malloc(1); return 0; }
int nvmlDeviceGetName(void *device, char *name, unsigned size) { snprintf(name, size, "Stand-in"); return 0; }
int nvmlSystemGetDriverVersion(char *text, unsigned size) { snprintf(text, size, "580.1"); return 0; }
int nvmlSystemGetCudaDriverVersion(int *version) { *version = 13020; return 0; }
"""


def compile_nvml(folder):
    """The folder, for LD_LIBRARY_PATH."""
    command = [require("cc"), "-shared", "-fPIC", "-xc", "-", "-o", folder / "libnvidia-ml.so.1"]
    subprocess.run(command, input=NVML, text=True, check=True)
    return folder
