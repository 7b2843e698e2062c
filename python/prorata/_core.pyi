import builtins
import os
from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from ._sparse import Operand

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

class Timing:
    agreeing: float
    sending: float
    computing: float
    receiving: float
    checking: float

class Report:
    timing: Timing
    bottleneck: str
    seconds: float
    rows_rebuilt: int
    faulty: list[str]
    agents: list[AgentReport]
    warnings: list[str]
    caveats: list[str]

class Product:
    report: Report

class MatrixInfo:
    name: str
    shape: tuple[int, int]
    dtype: str
    storage: str
    bytes: int
    nonzeros: int | None
    axis: int
    segments: int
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
    batch_rows: int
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
    device: str
    device_name: str
    file_differs: bool
    block_times: BlockTimes

class ClusterStatus:
    settled: bool
    agents: list[AgentStatus]
    warnings: list[str]

class Handle:
    info: MatrixInfo
    version: str
    warnings: list[str]
    caveats: list[str]

class PutOptions:
    def __init__(
        self, with_transpose: bool, dtype: str, storage: str, axis: int, length: int, sparse: bool | None, /
    ) -> None: ...

_NextPiece = Callable[[], tuple[Operand, bool, str, int, int] | None]
_Ranges = list[tuple[int, int]]

class Client:
    @staticmethod
    def connect(file: str | os.PathLike[str], /) -> Client: ...
    @staticmethod
    def local(agents: int, program: str | os.PathLike[str], /) -> Client: ...
    def multiply(self, a: Operand, x: Operand, /) -> Product: ...
    def multiply_stored(self, a: Handle, x: NDArray[Any], transposed: bool, conjugated: bool, /) -> Product: ...
    def multiply_into(self, a: Operand, x: Operand, out: NDArray[Any], memory: int, /) -> Report: ...
    def multiply_both_stored(
        self, a: Handle, a_form: tuple[bool, bool], b: Handle, b_form: tuple[bool, bool], name: str, /
    ) -> tuple[Handle, Report]: ...
    def put(self, name: str, a: Operand, is_converted: bool, options: PutOptions, /) -> Handle: ...
    def get_sparse(
        self, a: Handle, dtype: str, rows: _Ranges, columns: _Ranges, /
    ) -> tuple[tuple[bytes, bytes, bytes], Report]: ...
    def put_pieces(self, name: str, next: _NextPiece, options: PutOptions, /) -> Handle: ...
    def append(self, a: Handle, next: _NextPiece, length: int, /) -> Handle: ...
    def get_into(self, a: Handle, out: NDArray[Any], rows: _Ranges, columns: _Ranges, /) -> Report: ...
    def cancel_other_threads(self) -> None: ...
    def open(self, name: str, /) -> Handle: ...
    def open_version(self, name: str, version: str, /) -> Handle: ...
    def local_cluster_file(self) -> str: ...
    def list(self) -> builtins.list[MatrixInfo]: ...
    def remove(self, name: str, /) -> None: ...
    def rebalance(self, name: str, /) -> Rebalanced: ...
    def ping(self) -> None: ...
    def status(self) -> ClusterStatus: ...
    def wait_until_settled(self, timeout_seconds: float, /) -> ClusterStatus: ...

class SolverOptions:
    def __init__(
        self, tolerance: float | None, iterations: int | None, is_transposed: bool, names: list[str], /
    ) -> None: ...

class PcaOptions:
    def __init__(self, k: int, center: bool, scale: bool, seed: int, solver: SolverOptions, /) -> None: ...

class FitOptions:
    def __init__(
        self,
        is_descent: bool,
        ridge: float,
        standard_errors: bool | None,
        target_name: str,
        solver: SolverOptions,
        skip_incomplete: bool,
        categorical: dict[int, list[str]],
        /,
    ) -> None: ...

def pca(client: Client, a: Handle, options: PcaOptions, /) -> dict[str, Any]: ...
def regress(client: Client, x: Handle | Operand, y: NDArray[Any], options: FitOptions, /) -> dict[str, Any]: ...

_Watcher = Callable[[str, float, int], None] | None

def exchange_watcher(show: _Watcher, /) -> _Watcher: ...
def printable(text: str, /) -> str: ...
def format_bytes(count: int, /) -> str: ...
def format_seconds(seconds: float, /) -> str: ...
def format_table(alignment: str, rows: list[list[str]], /) -> str: ...
