"""A stand-in for NVIDIA's management library, which variables describe.

DEVICES says how many GPUs it finds, and CUDA for which CUDA its driver is. KINDS has a letter for each GPU:
`o` is an old model, `m` has MIG instances in places 0 and 2, `x` is another job's, and `-` is the usual.
GPU 1 has the UUID GPU-a1f0, and its MIG instance 2 has MIG-a1f3.
"""

import subprocess

from support.programs import require

NVML = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define GPU(handle) ((int)((handle) / 16 - 1))
#define PART(handle) ((int)((handle) % 16))
static char kind(long handle) {
    const char *kinds = getenv("KINDS");
    return kinds && GPU(handle) < strlen(kinds) ? kinds[GPU(handle)] : '-';
}
static int cuda(void) { return getenv("CUDA") ? atoi(getenv("CUDA")) : 13020; }
int nvmlInitWithFlags(unsigned flags) { return 0; }
int nvmlShutdown(void) { return 0; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = atoi(getenv("DEVICES")); return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, long *gpu) {
    *gpu = (index + 1) * 16;
    return kind(*gpu) == 'x' ? 4 : 0;
}
int nvmlDeviceGetName(long gpu, char *name, unsigned size) {
    snprintf(name, size, PART(gpu) ? "Stand-in MIG 1g.10gb" : kind(gpu) == 'o' ? "Old one" : "Stand-in");
    return 0;
}
int nvmlDeviceGetUUID(long gpu, char *uuid, unsigned size) {
    snprintf(uuid, size, "%s-a%df%d", PART(gpu) ? "MIG" : "GPU", GPU(gpu), PART(gpu));
    return 0;
}
int nvmlDeviceGetCudaComputeCapability(long gpu, int *major, int *minor) {
    *major = kind(gpu) == 'o' ? 7 : 9, *minor = 0;
    return 0;
}
int nvmlDeviceGetMigMode(long gpu, unsigned *now, unsigned *next) {
    *now = 1;
    return kind(gpu) == 'm' ? 0 : 3;
}
int nvmlDeviceGetMaxMigDeviceCount(long gpu, unsigned *count) { *count = 7; return 0; }
int nvmlDeviceGetMigDeviceHandleByIndex(long gpu, unsigned place, long *part) {
    *part = gpu + place + 1;
    return place == 0 || place == 2 ? 0 : 6;
}
int nvmlDeviceGetGpuInstanceId(long part, unsigned *id) { *id = PART(part) + 6; return 0; }
int nvmlDeviceGetComputeInstanceId(long part, unsigned *id) { *id = 0; return 0; }
int nvmlSystemGetDriverVersion(char *text, unsigned size) {
    snprintf(text, size, cuda() < 13000 ? "550.1" : "580.1");
    return 0;
}
int nvmlSystemGetCudaDriverVersion(int *version) { *version = cuda(); return 0; }
"""


def compile_nvml(folder):
    """The folder, for LD_LIBRARY_PATH."""
    command = [require("cc"), "-shared", "-fPIC", "-xc", "-", "-o", folder / "libnvidia-ml.so.1"]
    subprocess.run(command, input=NVML, text=True, check=True)
    return folder
