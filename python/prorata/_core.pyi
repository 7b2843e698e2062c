import builtins
import os
from typing import Any

from numpy.typing import NDArray

version: str

class Error(Exception): ...
class InputError(Error, ValueError): ...
class NotFound(InputError, KeyError): ...
class ClusterError(Error, RuntimeError): ...

class AgentReport:
    name: str
    share: float
    rows_computed: int
    seconds: float

class Report:
    seconds: float
    rows_rebuilt: int
    faulty: list[str]
    agents: list[AgentReport]
    warnings: list[str]

class Product:
    report: Report

class MatrixInfo:
    name: str
    shape: tuple[int, int]
    dtype: str
    storage: str
    bytes: int
    has_transpose: bool
    can_lose: int
    state: str
    progress: float
    rebuilt: bool

class Rebalanced:
    matrix: MatrixInfo
    blocks: int
    blocks_moved: int
    bytes_moved: int
    blocks_rebuilt: int
    warnings: list[str]

class BlockTimes:
    count: int
    q1: float
    median: float
    q3: float
    max: float
    outliers: float
    rows: int
    quantiles: list[float]

class AgentStatus:
    name: str
    address: str
    up: bool
    trouble: str
    capacity: float
    share: float
    backlog: float
    jobs: int
    memory_used: int
    memory: int
    threads: int
    kernel: str
    simd: str
    file_differs: bool
    block_times: BlockTimes

class ClusterStatus:
    settled: bool
    agents: list[AgentStatus]
    warnings: list[str]

class Handle:
    info: MatrixInfo
    warnings: list[str]

class Client:
    @staticmethod
    def connect(file: str | os.PathLike[str], /) -> Client: ...
    @staticmethod
    def local(agents: int, program: str | os.PathLike[str], /) -> Client: ...
    def multiply(self, a: NDArray[Any], x: NDArray[Any], /) -> Product: ...
    def multiply_stored(self, a: Handle, x: NDArray[Any], transposed: bool, /) -> Product: ...
    def multiply_into(self, a: NDArray[Any], x: NDArray[Any], out: NDArray[Any], memory: int, /) -> Report: ...
    def multiply_both_stored(
        self, a: Handle, a_transposed: bool, b: Handle, b_transposed: bool, name: str, /
    ) -> tuple[Handle, Report]: ...
    def put(self, name: str, a: NDArray[Any], with_transpose: bool, is_float32: bool, storage: str, /) -> Handle: ...
    def get_as(self, a: Handle, out: NDArray[Any], /) -> Report: ...
    def cancel_other_threads(self) -> None: ...
    def open(self, name: str, /) -> Handle: ...
    def get(self, a: Handle, /) -> Product: ...
    def list(self) -> builtins.list[MatrixInfo]: ...
    def remove(self, name: str, /) -> None: ...
    def rebalance(self, name: str, /) -> Rebalanced: ...
    def ping(self) -> None: ...
    def status(self) -> ClusterStatus: ...
    def wait_until_settled(self, timeout_seconds: float, /) -> ClusterStatus: ...
