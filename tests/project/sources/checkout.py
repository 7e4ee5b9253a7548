"""A checkout in memory with two classes: `child` inherits from `base`."""

from circuit_ls.formats.records import Guard
from circuit_ls.project.files import MemoryFiles
from circuit_ls.project.snapshot import Project
from circuit_ls.project.sources.builds import BuildTarget, build_of

OPT_OUT = Guard("NO_FP4", "ifndef", "mma_sync.fp4_block_scale")
OPT_IN = Guard("HAS_FP8", "ifdef", "mma_sync.fp8")
GUARDS = (OPT_OUT, OPT_IN)
TARGET = {"base/tiny/MODEL.toml": "", "base/tiny/nvfp4/KERNEL.toml": ""}


def kernel(name):
    return f'extern "C" __global__ void {name}(float* out) {{}}\n'


def checkout(texts, defines=(), vendor="nvidia", previous=None):
    """Paths count from kernels/, or from the root if they start with a slash."""
    hardware = f'[build]\nextra_nvcc_flags = {[f"-D{name}" for name in defines]}\n[hardware]\nvendor = "{vendor}"\n'
    texts = {
        "base/HARDWARE.toml": f'{hardware}name = "base"\narch = "sm_90"\n',
        "child/HARDWARE.toml": f'{hardware}name = "child"\narch = "sm_90"\ninherits = "base"\n',
        **texts,
    }
    paths = {path[1:] if path.startswith("/") else f"kernels/{path}": text for path, text in texts.items()}
    return Project(MemoryFiles(paths), previous)


def build(texts, class_name="base", model="tiny", **hardware):
    return build_of(checkout(texts, **hardware), BuildTarget(class_name, model, "nvfp4"))
