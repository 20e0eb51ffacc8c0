"""The `cuda` link: the edge in this process, with fusion, the filter and the risk on an NVIDIA GPU."""

from gridfuse_codegen.rig import Rig

from .local import LocalLink


class CudaLink(LocalLink):
    def __init__(self, rig: Rig, threads: int = 1) -> None:
        super().__init__(rig, threads, device="cuda")
